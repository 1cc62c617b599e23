"""The table that a paper needs: a row for each method, and a column for each study."""

from dataclasses import replace

from epidg.core.errors import UserError
from epidg.report import captions, significance
from epidg.report.results import Results
from epidg.report.rows import AVERAGE, summary_of
from epidg.report.table import Cell, Row, Table, average
from epidg.runs.protocols import Heading
from epidg.training import metrics


def combined_table(studies: list[Results], metric: str, baseline: str = "") -> Table:
    """Columns of different studies are one method if their labels are the same."""
    by_key: dict[str, Heading] = {}
    for results in studies:
        if results.study.settings.protocol == "deploy":
            raise UserError(f"{results.plan.name} has no unseen domain to report. Leave it out.")
        by_key |= {h.key: h for h in results.plan.headings if h.key not in by_key}
    if baseline and baseline not in by_key:
        raise UserError(f"--baseline: no column '{baseline}'. Choose from: {', '.join(by_key)}.")
    headings, lower = list(by_key.values()), metrics.lower_is_better(metric)
    rows = []
    for results in studies:
        found = summary_of(results, metric)
        cells = [found.get(key) or Cell(planned=1) for key in by_key]
        rows.append(Row(results.plan.name, cells, lower_is_better=lower))
    if len(rows) > 1:
        seeds = set.intersection(*(set(results.study.settings.seeds) for results in studies))
        columns = zip(*(row.cells for row in rows), strict=True)
        means = [replace(average(list(cells)), planned=len(seeds) or 1) for cells in columns]
        rows.append(Row(AVERAGE, means, is_summary=True, lower_is_better=lower))
    place = significance.baseline_of(headings, baseline or studies[0].study.settings.baseline)
    over = (
        "on each study's worst target" if metric == "worst_domain" else "over each study's targets"
    )
    text = (
        f"{metrics.sentence_case(metrics.TITLES[metric])} (%) {over}, as mean ± standard "
        "error over seeds. The average is over the seeds that all studies share. "
    )
    marks, said = significance.mark(rows, headings, place, rows[-1]), []
    for results in studies:
        name, caveats = results.plan.name, captions.caveats(results)
        text += f"In {name}, {'; '.join(caveats)}. " if caveats else ""
        parts = [captions.caption(results, metric, []), captions.details(results)]
        parts += captions.warnings(results) + captions.notes(results, list(results.study.by_label))
        said.append(f"{name}: {' '.join(parts)}")
    return Table(
        "Methods by study",
        headings,
        rows,
        text.strip(),
        said,
        "Method",
        transposed=True,
        details=marks,
    )
