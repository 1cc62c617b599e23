"""The table that a paper needs: a row for each method, and a column for each study."""

import pandas as pd

from epidg import metrics
from epidg.core.wording import sentence_case
from epidg.errors import UserError
from epidg.report import scores
from epidg.report.results import Results
from epidg.report.table import AVERAGE, Cell, Row, Table, baseline_of, mark
from epidg.report.tables import captions, notes
from epidg.report.tables.rows import summary_of
from epidg.study.protocols import TableColumn


def combined_table(studies: list[Results], metric: str, baseline: str = "") -> Table:
    """Make one table of several studies' averages. Methods are matched by their labels."""
    by_key: dict[str, TableColumn] = {}
    for results in studies:
        if not results.study.protocol.has_target:
            raise UserError(f"{results.plan.name} has no unseen domain to report. Leave it out.")
        by_key |= {c.key: c for c in results.plan.columns if c.key not in by_key}
    if baseline and baseline not in by_key:
        raise UserError(f"--baseline: no column '{baseline}'. Choose from: {', '.join(by_key)}.")

    def row_of(name: str, estimates: pd.DataFrame, is_summary: bool = False) -> Row:
        """Make the row of one study, or of the average. A method that it lacks is `not run`."""
        by_column = scores.cells(estimates)
        cells = [by_column.get(key) or Cell(planned=1) for key in by_key]
        return Row(name, cells, is_summary, lower_is_better=metrics.lower_is_better(metric))

    frames = {results.plan.name: summary_of(results, metric) for results in studies}
    rows = [row_of(name, frame) for name, frame in frames.items()]
    if len(rows) > 1:
        every = pd.concat(frames.values(), ignore_index=True)
        shared = every[every.groupby(["column", "seed"]).seed.transform("size") == len(rows)]
        rows.append(row_of(AVERAGE, scores.combined(shared), is_summary=True))
    columns = list(by_key.values())
    place = baseline_of(columns, baseline or studies[0].study.settings.baseline)
    key = mark(rows, columns, place, max(1, sum(not c.oracle for c in columns) - 1))
    where = "on the worst target" if metric == "worst_domain" else "over the targets"
    caption = [
        f"{sentence_case(metrics.title_of(metric))} (%) {where} of each study, as mean ± standard "
        "error over seeds. The average is over the seeds that all studies share."
    ]
    lines = []
    for results in studies:
        if caveats := captions.caveats(results):
            caption.append(f"In {results.plan.name}, {'; '.join(caveats)}.")
        parts = [captions.caption(results, metric, []), captions.details(results)]
        parts += notes.notes(results, list(results.study.by_label))
        lines.append(f"{results.plan.name}: {' '.join(parts)}")
    title, text = "Methods by study", " ".join(caption)
    return Table(title, columns, rows, text, key, notes=lines, transposed=True, metric=metric)
