"""The `figures:` part of a study. A field of `Figures` is all that registers an analysis."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from epidg.evaluation.atoms import Atoms
from epidg.evaluation.embedding import Embedding
from epidg.evaluation.routing import Routing
from epidg.evaluation.scorer import FigureSettings, StudyMethod, method_labelled
from epidg.evaluation.selected_atoms import SelectedAtoms
from epidg.evaluation.weight_noise import WeightNoise
from epidg.settings import Names, Settings


class Confusion(FigureSettings):
    """Confusion matrices, which are drawn from the tables' scores."""

    needs_shared_classes = False
    needs_unseen_target = False
    allows_search = True
    needs_metrics = ("macro_f1",)  # a score that holds this also holds its confusion matrix

    methods: Names = []  # The labels of the columns to draw. By default all are drawn.

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless every named method is in the study."""
        for label in self.methods:
            method_labelled(label, methods, "methods")


class Style(Settings):
    """The look of all of a study's figures."""

    # A colour for each column in order, like `"#0072b2"`.
    colours: list[Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]] = []
    font_size: float = Field(9, ge=4, le=24)  # The size of the figures' text, in points.


class Figures(Settings):
    """The figures that a study may ask for."""

    # Draws the Episodic paper's Figure 5, which passes each domain through another domain's
    # modules.
    routing: Routing | None = None
    # Draws the Episodic paper's Figure 6: accuracy as noise is added to the weights.
    weight_noise: WeightNoise | None = None
    # Draws the MetaCNN supplement's Figure 1: accuracy by the number of selected atoms.
    selected: SelectedAtoms | None = None
    # Draws the MetaCNN supplement's Figure 2: how often each atom is used.
    atoms: Atoms | None = None
    confusion: Confusion | None = None  # Draws confusion matrices.
    embedding: Embedding | None = None  # Draws each method's features in two dimensions.
    style: Style = Style()  # The colours and the font size of all figures.

    def requested(self) -> dict[str, FigureSettings]:
        """Return the settings of each figure that the study asks for, by the figure's name."""
        return {name: value for name, value in self if isinstance(value, FigureSettings)}
