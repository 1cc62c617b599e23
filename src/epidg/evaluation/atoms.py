"""The MetaCNN supplement's Figure 2: what the atoms look like, and how many are never used."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from epidg import seeds
from epidg.core.files import Json
from epidg.data.splits import Split
from epidg.methods.metacnn import blocks_of
from epidg.networks.bomf import BoMF, unit
from epidg.settings import Names, Settings
from epidg.training.inference import outputs
from epidg.training.models.model import Model

VERSION = 1
SHOWN, IMAGES = 16, 500


class AtomsSettings(Settings):
    # The labels of the MetaCNN columns whose atoms are counted.
    methods: Names = Field(["metacnn"], min_length=1)


@torch.no_grad()
def score(model: Model, split: Split, device: torch.device) -> Json:
    """Use is counted on source validation images, as at test time: without the usage bias."""
    counts = {block: torch.zeros_like(block.usage) for block in blocks_of(model.network)}

    def count(block: BoMF, inputs: tuple[Tensor]) -> None:
        counts[block] += block.selections(*inputs)

    hooks = [block.register_forward_pre_hook(count) for block in counts]
    for rows in filter(None, split.validation):
        kept = np.sort(seeds.generator(0, "atoms").permutation(len(rows))[:IMAGES])
        outputs(model.top, replace(rows, index=rows.index[kept]), device)
    for hook in hooks:
        hook.remove()
    return {"blocks": [_described(block, counted) for block, counted in counts.items()]}


def _described(block: BoMF, selections: Tensor) -> Json:
    # Atoms start alike and in no order, so the first ones are a random sample.
    shown = unit(block.dictionary)[:SHOWN].double().cpu().numpy()
    return {
        "channels": block.channels,
        "window": block.windows.size,
        "selections": selections.tolist(),
        "never_selected": 100 * float((selections == 0).float().mean()),
        "never_trained": 100 * float((block.usage == 0).float().mean()),
        # As text, or a record would spend a line on each number.
        "atoms": [" ".join(f"{value:.3f}" for value in atom) for atom in shown],
    }
