"""The figure of each method's score on each target."""

import textwrap

from epidg import metrics
from epidg.core.files import Json
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results
from epidg.report.tables.results_table import make_table
from epidg.report.tables.rows import VD_SCORE
from epidg.study.protocols import TableColumn


def style_of(canvas: Canvas, column: TableColumn) -> Json:
    """Return a column's colour and marker. A method's second column has a hollow marker."""
    if column.key.endswith(("/mean", "/alone", "/oracle")):
        return canvas.style(column.spec.label, column.title, mfc="white")
    return canvas.style(column.spec.label, column.title)


@figure(
    "Each method's mean score on each target, with its standard error. The pale dots are single "
    "seeds."
)
def targets(results: Results, canvas: Canvas) -> None:
    """Draw the rows of the main table, the averages first, with up to three in each panel."""
    table = make_table(results)
    methods = len(table.columns)
    rows = sorted(table.rows, key=lambda row: not row.is_summary)
    rows = [row for row in rows if row.name != VD_SCORE and any(cell.n for cell in row.cells)]
    per_panel = max(1, min(3, 24 // methods, len(rows)))
    rows = list(canvas.first(rows, 11 * per_panel, "rows"))
    where = "Target" if results.study.protocol.has_target else "Validation"
    x_label = "Source" if table.corner == "Source" else ""
    for start in range(0, len(rows), per_panel):
        shown = rows[start : start + per_panel]
        axes = canvas.panel(x=x_label, y=f"{where} {metrics.title_of(table.metric)} (%)")
        axes.sharey(canvas.figure.axes[0])
        for place, row in enumerate(shown):
            for number, (cell, column) in enumerate(zip(row.cells, table.columns, strict=True)):
                if cell.mean is not None:
                    x = place + 0.75 * ((number + 0.5) / methods - 0.5)
                    seeds, style = list(cell.by_seed.values()), style_of(canvas, column)
                    axes.plot([x] * cell.n, seeds, ".", color=style["color"], alpha=0.3)
                    axes.errorbar(x, cell.mean, cell.standard_error, **style)
        names = [textwrap.fill(row.name, 36 // per_panel, max_lines=3) for row in shown]
        axes.set_xticks(range(len(shown)), names)
        axes.set_xlim(-0.5, per_panel - 0.5)
        axes.grid(axis="x", visible=False)
