"""The public name of `epidg.core.sending`."""

from epidg.core.sending import *  # noqa: F403
