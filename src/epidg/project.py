"""The public name of `epidg.core.project`."""

from epidg.core.project import *  # noqa: F403
