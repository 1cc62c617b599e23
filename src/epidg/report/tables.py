"""A study's tables, laid out like the paper's: a row for each target, a column for each method."""

from collections import defaultdict
from dataclasses import replace

from epidg.errors import some
from epidg.evaluation.decathlon import decathlon_score
from epidg.report.captions import caption, notes
from epidg.report.published import departures
from epidg.report.results import Results
from epidg.report.table import Cell, Row, Table, average
from epidg.runs.papers import published_tables
from epidg.runs.protocols import Heading
from epidg.runs.study_settings import MAIN, TableEntry
from epidg.settings import keyword

AVERAGE = "Average"
VD_SCORE = "VD score"


def table_names(results: Results) -> list[str]:
    return list(dict.fromkeys([MAIN, *results.study.settings.tables]))


def cells_of(results: Results) -> dict[str, dict[str, Cell]]:
    """By heading, then by target."""
    keys = {
        (heading.column.label, heading.scorer): heading.key for heading in results.plan.headings
    }
    cells: dict[str, dict[str, Cell]] = defaultdict(lambda: defaultdict(Cell))
    for outcome in results.outcomes:
        evaluation = outcome.evaluation
        if key := keys.get((evaluation.column.label, evaluation.scorer)):
            cell = cells[key][evaluation.target]
            cell.planned += 1
            if outcome.score:
                cell.by_seed[evaluation.run.seed] = outcome.score["accuracy"]
            elif outcome.failure:
                cell.failed.add(evaluation.run.seed)
    return cells


def make_table(results: Results, name: str = MAIN) -> Table:
    plan, study, cells = results.plan, results.study, cells_of(results)
    entry = study.settings.tables.get(name, TableEntry())
    labels = entry.methods or list(study.by_label)
    headings = [h for label in labels for h in plan.headings if h.column.label == label]
    targets = [domain for domain in plan.domains if domain in cells[headings[0].key]]
    by_heading = [[cells[heading.key][target] for target in targets] for heading in headings]

    rows = [Row(target, [column[i] for column in by_heading]) for i, target in enumerate(targets)]
    rows.append(Row(AVERAGE, [average(column) for column in by_heading], is_summary=True))
    if study.source == "decathlon":

        def score(accuracies: list[float]) -> float:
            return decathlon_score(dict(zip(targets, accuracies, strict=True)))

        scores = [replace(average(column, score), decimals=0) for column in by_heading]
        rows.append(Row(VD_SCORE, scores, is_summary=True))

    text = caption(results)
    if entry.published:
        text += " " + _quote(results, entry.published, headings, rows)
    title = entry.title or (study.title if name == MAIN else f"{study.title}: {name}")
    return Table(title, headings, rows, text, notes(results, labels))


def _quote(results: Results, name: str, headings: list[Heading], rows: list[Row]) -> str:
    """Put the published figures into the cells, and return what the caption must say of them."""
    paper, published = published_tables()[name]
    all_targets = {row.name for row in rows if not row.is_summary} >= set(published.targets)
    departing: dict[str, list[str]] = {}
    for place, heading in enumerate(headings):
        key = keyword(heading.key)
        if key not in published.columns:
            continue
        quoted = dict(zip([*published.targets, AVERAGE], published.columns[key], strict=True))
        quoted[VD_SCORE] = published.scores.get(key)
        departing[heading.column.title] = departures(results.plan, heading.column, published)
        for row in rows:
            if all_targets or not row.is_summary:  # an average of other targets is no match
                row.cells[place].quoted = quoted.get(row.name)
                row.cells[place].comparable = not departing[heading.column.title]

    text = f"Rows marked quoted are from {published.name} of {paper.source}, not our runs"
    odd = [title for title, found in departing.items() if found]
    text += "; in brackets, ours minus theirs." if len(odd) < len(departing) else "."
    if odd:
        which = "" if len(odd) == len(departing) else f" for {some(odd, 12)}"
        reasons = "; ".join(dict.fromkeys(reason for title in odd for reason in departing[title]))
        text += f" This is not the paper's protocol{which} ({reasons}), so no difference is given."
    return f"{text} {published.note}".strip()
