"""The public name of `epidg.core.seeds`."""

from epidg.core.seeds import *  # noqa: F403
