"""Windows of a time series."""

from epidg.data.kinds.base import SampleKind, register


@register
class Windows(SampleKind):
    """A sample is time steps by channels. It is stored as a row, and an MLP takes it as one."""

    name = "windows"
    form = "windows"
    suggested_network = "conv1d"
