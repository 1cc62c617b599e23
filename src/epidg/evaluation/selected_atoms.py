"""The MetaCNN supplement's Figure 1: accuracy by the number of selected atoms."""

from collections.abc import Mapping

from pydantic import Field

from epidg.evaluation.atoms import require_metacnn
from epidg.evaluation.scorer import FigureSettings, StudyMethod, method_labelled
from epidg.settings import Names


class SelectedAtoms(FigureSettings):
    """This figure is drawn from the tables' scores, so it measures nothing itself."""

    methods: Names = Field(min_length=1)  # The labels of MetaCNN columns that differ in `selected`.
    baseline: str = ""  # The label of the column without the block.

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless the named methods are MetaCNNs and the baseline is in the study."""
        for label in self.methods:
            require_metacnn(label, methods, "methods")
        if self.baseline:
            method_labelled(self.baseline, methods, "baseline")
