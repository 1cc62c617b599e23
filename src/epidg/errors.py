"""The public name of `epidg.core.errors`."""

from epidg.core.errors import *  # noqa: F403
