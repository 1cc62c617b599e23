"""Add the reference runs' figures and the published ones to the cells of a study's table."""

from epidg.core.wording import join_truncated, join_with_and
from epidg.data.samples import name_key
from epidg.plan.departures import departures
from epidg.records import reference
from epidg.report.results import Results
from epidg.report.table import AVERAGE, Row
from epidg.report.tables.captions import arithmetic
from epidg.report.tables.rows import VD_SCORE, covered, rows_of
from epidg.settings import keyword
from epidg.study.keys import OwnPublished, TableEntry
from epidg.study.papers import PublishedTable, published_tables
from epidg.study.protocols import TableColumn

REPRODUCED, NOT_JUDGED = "reproduced", "not judged"
SEEDS = 3  # A verdict needs at least this many.


def quoted_by_row(table: PublishedTable, key: str) -> dict[str, float]:
    """Return the figures that a published table prints in one column, keyed by the row's name."""
    if key not in table.columns:
        return {}
    figures = dict(zip([*table.targets, AVERAGE], table.columns[key], strict=True))
    figures[VD_SCORE] = table.scores.get(key)
    return {row: figure for row, figure in figures.items() if figure is not None}


def add_reference(results: Results, name: str, columns: list[TableColumn], rows: list[Row]) -> str:
    """Give each cell the matching result of the reference runs, which come with epidg.

    `name` is the published table that those runs reproduce, like `episodic/table4`. Return the
    caption's sentences on those runs, or "" if no cell has a match.
    """
    if not (plan := reference.plan_of(published_tables()[name][1].study)):
        return ""
    ours = Results(plan)
    our_rows = {row.label: row for row in rows_of(ours, TableEntry(), plan.columns, "accuracy")}
    places = {keyword(column.key): place for place, column in enumerate(ours.plan.columns)}
    same_targets = {row.name for row in rows if not row.is_summary} == {
        row.name for row in our_rows.values() if not row.is_summary
    }
    for row in rows:
        if row.label not in our_rows or (row.is_summary and not same_targets):
            continue
        for column, cell in zip(columns, row.cells, strict=True):
            if (key := keyword(column.key)) in places:
                other = our_rows[row.label].cells[places[key]]
                cell.reference = other if other.n else None
    if not any(cell.reference for row in rows for cell in row.cells):
        return ""
    sentences = [
        f"Rows marked reference are the full-size runs of {ours.plan.name} that come with "
        "epidg, not this project's."
    ]
    if reduced := arithmetic(ours.runs.values()):
        sentences.append(f"They were trained {reduced}.")
    return " ".join(sentences)


def quote(
    results: Results, name: str, columns: list[TableColumn], rows: list[Row]
) -> tuple[list[str], str]:
    """Give each cell its figure from the published table `name`, like `episodic/table4`.

    Return a list of warnings for the caption, such as how the protocol differs from the paper's,
    and a text that explains the quoted figures.
    """
    paper, published = published_tables()[name]
    all_targets = {row.name for row in rows if not row.is_summary} >= set(published.targets)
    # A mean over fewer targets than the paper's is no match for its figure.
    all_targets &= not covered(results.plan)
    means = results.plan.by_source and bool(covered(results.plan))
    departing: dict[str, list[str]] = {}
    for place, column in enumerate(columns):
        key = keyword(column.key)
        if key not in published.columns:
            continue
        quoted = quoted_by_row(published, key)
        departing[column.spec.title] = departures(results.plan, column.spec, published)
        for row in rows:
            if all_targets or not (row.is_summary or means):
                row.cells[place].quoted = quoted.get(row.name)
                row.cells[place].comparable = not departing[column.spec.title]

    caveats = [f"the figures marked quoted are from {published.cited(paper)}, not our runs"]
    odd = [title for title, reasons in departing.items() if reasons]
    details = (
        ["The brackets give our figure minus the quoted one."] if len(odd) < len(departing) else []
    )
    if odd:
        which = "" if len(odd) == len(departing) else f" for {join_truncated(odd, 12)}"
        reasons = "; ".join(dict.fromkeys(reason for title in odd for reason in departing[title]))
        caveats.append(f"this is not the paper's protocol{which} ({reasons})")
        details.append("No difference is given where the protocol differs.")
    return caveats, " ".join([*details, published.note]).strip()


def quote_own(published: OwnPublished, columns: list[TableColumn], rows: list[Row]) -> list[str]:
    """Give each cell the published figure that the user has written for it in the study's file.

    Return a sentence for each column that can be judged, on whether it reproduces those figures.
    """
    verdicts = []
    for place, column in enumerate(columns):
        figures = {name_key(row): v for row, v in published.figures.get(column.key, {}).items()}
        cells = {row.name: row.cells[place] for row in rows if name_key(row.name) in figures}
        for name, cell in cells.items():
            cell.quoted, cell.comparable = figures[name_key(name)], True
        judged = [cells[AVERAGE]] if AVERAGE in cells else list(cells.values())
        if judged and all(cell.n for cell in judged):
            gaps, seeds = [cell.from_quoted or 0 for cell in judged], min(cell.n for cell in judged)
            verdict, remark = verdict_on(gaps, published.margin, seeds)
            verdicts.append(f"{column.title} against the quoted figures: {verdict} ({remark}).")
    return verdicts


def verdict_on(gaps: list[float], margin: float, seeds: int) -> tuple[str, str]:
    """Judge how far our figures are from the published ones. Return a verdict and a remark."""
    if seeds < SEEDS:
        return (
            NOT_JUDGED,
            "one seed gives no verdict" if seeds == 1 else f"{seeds} seeds give no verdict",
        )
    if max(map(abs, gaps)) <= margin:
        return REPRODUCED, f"{' / '.join(f'{gap:+z.1f}' for gap in gaps)}, margin {margin:g}"
    sides = ["above" if gap > 0 else "below" for gap in gaps]
    sizes = [f"{abs(gap):.1f}" for gap in gaps]
    if len(set(sides)) == 1:
        distance = f"{join_with_and(sizes, len(gaps))} {sides[0]}"
    else:
        distance = join_with_and(map(" ".join, zip(sizes, sides, strict=True)), len(gaps))
    return f"{distance} the paper", f"margin {margin:g}"
