"""The MetaCNN supplement's Table 1, which shows what each block adds to a network's cost."""

import numpy as np

from epidg.evaluation.cost import millions
from epidg.methods.metacnn import MetaCNN, MetaCNNSettings
from epidg.networks.factory import Factory
from epidg.report.results import Results
from epidg.report.table import Cell, Row, Table
from epidg.report.tables.captions import describe
from epidg.study.keys import TableEntry
from epidg.study.papers import published_tables
from epidg.study.protocols import TableColumn


def cost_table(results: Results, entry: TableEntry) -> Table:
    """Count the parameters and FLOPs of the MetaCNN that `entry` names, with 0, 1, ... blocks."""
    column = results.study.by_label[entry.cost]
    settings, side = column.settings, column.network.image_size
    assert isinstance(settings, MetaCNNSettings)
    source = results.domains.get(next(iter(results.plan.splits))[0])
    classes = len(source["classes"]) if source else 0  # unknown until something has run
    titles = ["Plain CNN", *(f"CNN+BoMF{n + 1}" for n in range(len(settings.after)))]
    rows = [Row("Parameters (M)", []), Row("FLOPs (M)", [])]
    for blocks in range(len(titles)):
        fewer = settings.model_copy(update={"after": settings.after[:blocks]})
        factory = Factory(column.network, (side, side, 3), [classes], 1)
        counts = millions(MetaCNN.predictor(fewer, factory), side) if classes else (0, 0)
        for row, count, decimals in zip(rows, counts, (3, 1), strict=True):
            counted = {0: np.array([count])} if count else {}
            row.cells.append(Cell(counted, planned=1, eligible_for_best=False, decimals=decimals))
    caption = (
        f"These counts are for our reconstruction, {column.title} "
        f"({describe(column.network, True)}). FLOPs are the multiply-adds of convolutions and "
        "matrix products for each test image. The blocks' small linear solves are not counted."
    )
    if entry.published and isinstance(entry.published, str):
        paper, published = published_tables()[entry.published]
        for place, values in zip(range(len(titles)), published.columns.values(), strict=False):
            for row, quoted in zip(rows, values, strict=False):
                row.cells[place].quoted = quoted
        caption += f" Rows marked quoted are from {published.cited(paper)}. {published.note}"
    columns = [TableColumn(title, title, column, "cost") for title in titles]
    title = entry.title or f"{results.study.title}: cost"
    return Table(title, columns, rows, caption.strip(), corner="Cost")
