"""The size of a network: its parameters, and its multiply-adds for one image."""

import torch

from epidg.networks import Network


@torch.no_grad()
def millions(network: Network, side: int) -> tuple[float, float]:
    """Return the parameters, and the multiply-adds for one square image, both in millions.

    `side` is the image's width in pixels. Work that is done only once for a whole batch is not
    counted.
    """
    from torch.utils.flop_counter import FlopCounterMode

    totals: list[int] = []
    for images in (1, 2):
        with FlopCounterMode(display=False) as counter:
            network.eval()(torch.ones(images, 3, side, side))
        totals.append(counter.get_total_flops())
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return parameters / 1e6, (totals[1] - totals[0]) / 2 / 1e6
