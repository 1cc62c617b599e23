"""The claims and the pictures on the papers' pages."""

from pathlib import Path

from epidg.project import SCRATCH
from epidg.report import claims, stamps
from epidg.report.figures import canvas
from epidg.report.html.rendering import embedded
from epidg.report.papers.pages import Page
from epidg.report.papers.runs import AllRuns, Runs
from epidg.study.papers import papers


def claims_by_paper(all_runs: AllRuns) -> dict[str, list[tuple[claims.Verdict, str]]]:
    """Judge each paper's claims by the project's runs, or else by the reference runs.

    Each verdict comes with a few words on which runs it rests on, or which it needs.
    """
    tested: dict[tuple[str, str], tuple[claims.Verdict, str]] = {}
    for runs in all_runs:
        whose = "by the runs that come with epidg" if runs.is_reference else "by your runs"
        for verdict in claims.of_papers(runs.results):
            if verdict.verdict != claims.NOT_RUN:
                tested.setdefault((verdict.source, verdict.text), (verdict, whose))
    return {
        key: [
            tested.get(
                (f"{key}/{name}", claim.text),
                (
                    claims.Verdict(claim.text),
                    f"to test it: `epidg run {paper.studies_of(table)[0]}`",
                ),
            )
            for name, table in paper.tables.items()
            for claim in table.claims
        ]
        for key, paper in papers().items()
    }


def figures_by_section(pages: list[Page]) -> dict[tuple[str, str], tuple[str, list[str]]]:
    """Return the caption and the pictures of each figure that has runs to be drawn from.

    The keys are pairs like `("episodic", "Figure 5")`.
    """
    figures = {}
    for page in pages:
        for section in page.sections:
            if runs := section.drawn_from:
                name = section.exhibit.figure
                pictures = [embedded(tile) for tile in canvas.tiles(_picture_file(runs, name))]
                figures[page.key, section.exhibit.name] = canvas.FIGURES[name].caption, pictures
    return figures


def _picture_file(runs: Runs, name: str) -> Path:
    """Return a figure's PNG file. If its study has none that is up to date, draw and keep one."""
    results = runs.results
    if not runs.is_reference and stamps.is_current(results):
        return results.plan.folder / "figures" / f"{name}.png"
    file = SCRATCH / "figures" / results.stamp / f"{name}.png"
    if not file.exists():
        canvas.save(canvas.FIGURES[name].draw, results, file.with_suffix(""))
    return file
