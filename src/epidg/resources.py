"""The public name of `epidg.core.resources`."""

from epidg.core.resources import *  # noqa: F403
