"""Rows of features."""

from epidg.data.kinds.base import SampleKind, register


@register
class Features(SampleKind):
    """A sample is a row of numbers from a table or an array."""

    name = "features"
    form = "features"
