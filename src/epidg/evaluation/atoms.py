"""The MetaCNN supplement's Figure 2: what the atoms look like, and how many are never used."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from typing_extensions import TypedDict

from epidg import seeds
from epidg.core.files import Json, fingerprint
from epidg.evaluation.scorer import Analysis, StudyMethod, Task, method_labelled
from epidg.methods.metacnn import MetaCNNSettings, blocks_of
from epidg.networks.bomf import BoMF, unit
from epidg.settings import Names, Refused
from epidg.training.inference import outputs

ATOMS_SHOWN = 16  # of each block
IMAGES_COUNTED = 500  # of each source


class AtomsRecord(TypedDict):
    """The keys that `Atoms` writes into its record."""

    blocks: list[Json]  # one for each BoMF block


class Atoms(Analysis):
    """Counts how often MetaCNN selects each atom of its dictionaries."""

    record_type = AtomsRecord
    needs_target = False
    needs_sources = True
    needs_shared_classes = False
    needs_unseen_target = False

    # The labels of the MetaCNN columns whose atoms are counted.
    methods: Names = Field(["metacnn"], min_length=1)

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless every named method is a MetaCNN of the study."""
        for label in self.methods:
            require_metacnn(label, methods, "methods")

    def applies_to(self, method: StudyMethod) -> bool:
        """Return True if the setting `methods` names this method."""
        return method.label in self.methods

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies this score. It depends only on the scorer's version."""
        return fingerprint(self.version)

    @torch.no_grad()
    def score(self, task: Task) -> Json:
        """Count how often a MetaCNN selects each dictionary atom on the sources' validation images.

        Return the counts for each of its blocks. Atoms are selected as at test time, without the
        bias towards rarely used ones.
        """
        counts = {block: torch.zeros_like(block.usage) for block in blocks_of(task.model.network)}

        def count(block: BoMF, inputs: tuple[Tensor]) -> None:
            """Add the atoms that this block selects for a batch to its counts."""
            counts[block] += block.selections(*inputs)

        hooks = [block.register_forward_pre_hook(count) for block in counts]
        for rows in filter(None, task.sources().validation):
            kept = np.sort(seeds.generator(0, "atoms").permutation(len(rows))[:IMAGES_COUNTED])
            outputs(task.model.top, replace(rows, index=rows.index[kept]), task.device)
        for hook in hooks:
            hook.remove()
        return {"blocks": [_describe_block(block, counted) for block, counted in counts.items()]}


def require_metacnn(label: str, methods: Mapping[str, StudyMethod], key: str) -> None:
    """Raise Refused for the setting `key`, unless `label` names a MetaCNN among `methods`."""
    if not isinstance(method_labelled(label, methods, key).settings, MetaCNNSettings):
        raise Refused(key, f"{label} has no BoMF block. Name a metacnn column.")


def _describe_block(block: BoMF, selections: Tensor) -> Json:
    """Return the record of one MetaCNN block, given how often each of its atoms was selected.

    It has those counts, the percentages of unused atoms, and the first atoms' weights for drawing.
    """
    # All atoms are initialised in the same way, so the first ones are a random sample.
    shown = unit(block.dictionary)[:ATOMS_SHOWN].double().cpu().numpy()
    return {
        "channels": block.channels,
        "window": block.windows.size,
        "selections": selections.tolist(),
        "never_selected": 100 * float((selections == 0).float().mean()),
        "never_trained": 100 * float((block.usage == 0).float().mean()),
        # As text, because the record would otherwise spend a line on each number.
        "atoms": [" ".join(f"{value:.3f}" for value in atom) for atom in shown],
    }
