"""The figures. Each is a function that draws on a canvas, and is registered with its caption."""

from epidg.report.figures import (  # noqa: F401 (each adds its figures to FIGURES)
    embedding,
    failures,
    searched_settings,
    target_scores,
    training_curves,
)
from epidg.report.figures.canvas import FIGURES, FigureKind
from epidg.report.results import Results


def figures_of(results: Results) -> dict[str, FigureKind]:
    """Return the figures that suit a study, and those that it asks for under `figures:`."""
    two_classes = any(score.get("curves") for _, score in results.scored)
    has_search = any(spec.search for spec in results.study.specs)
    wanted = {"targets": True, "curves": True, "search": has_search}
    wanted |= {"precision_recall": two_classes, "calibration": two_classes}
    wanted |= dict(results.study.settings.figures)
    return {name: FIGURES[name] for name in wanted if wanted[name] and name in FIGURES}
