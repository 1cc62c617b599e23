"""The figures. Each is a function that draws on a canvas, and is registered with its caption."""

from epidg.report.figures import embedding, failures, results_figures  # noqa: F401 (for FIGURES)
from epidg.report.figures.canvas import FIGURES, FigureKind
from epidg.report.results import Results


def figures_of(results: Results) -> dict[str, FigureKind]:
    """Return those that suit a study, and those that it asks for under `figures:`."""
    two_classes = any(score.get("curves") for _, score in results.scored)
    wanted = {"targets": True, "curves": True, "search": results.study.search}
    wanted |= {"precision_recall": two_classes, "calibration": two_classes}
    wanted |= dict(results.study.settings.figures)
    return {name: FIGURES[name] for name in wanted if wanted[name] and name in FIGURES}
