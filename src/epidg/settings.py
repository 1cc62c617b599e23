"""The public name of `epidg.core.settings`."""

from epidg.core.settings import *  # noqa: F403
