"""Lay a paper's table out as the paper does, with our figures below the quoted ones."""

from dataclasses import dataclass, replace

from epidg.core.wording import join_with_and, plural
from epidg.plan.departures import departures
from epidg.report.papers.cost import cost_table
from epidg.report.papers.runs import AllRuns, Runs
from epidg.report.table import AVERAGE
from epidg.report.tables.captions import arithmetic
from epidg.report.tables.quoting import quoted_by_row
from epidg.report.tables.rows import VD_SCORE
from epidg.study.keys import TableEntry
from epidg.study.papers import Exhibit, Paper, PublishedTable

QUOTED, OURS, YOURS = "quoted", "ours", "yours"
FEWER_TARGETS = "†"

Figures = dict[tuple[str, str], str]  # the text of each cell, keyed by its row and its column


@dataclass
class Source:
    """Where some of a table's figures come from: the paper, or the runs of one study."""

    label: str  # It starts each of the source's lines.
    figures: Figures
    explanation: str = ""
    runs: Runs | None = None
    is_reduced: bool = False


@dataclass
class Grid:
    """A table in which each row has one line for each source that has figures for it."""

    rows: dict[str, str]  # the printed names, keyed as in `Figures`
    columns: dict[str, str]
    sources: list[Source]  # The paper is the first.

    @property
    def ours(self) -> list[Source]:
        """Return the table's sets of figures that come from runs, and not from the paper."""
        return self.sources[1:]

    def lines(self, row: str) -> list[tuple[Source, list[str]]]:
        """Return the printed lines of one row: one for the paper, and one for each study's runs.

        Each is a pair of where its figures come from and its cells' texts. Empty lines are left
        out.
        """
        lines = [
            (source, [source.figures.get((row, column), "") for column in self.columns])
            for source in self.sources
        ]
        return [(source, cells) for source, cells in lines if any(cells)]

    def transposed(self) -> "Grid":
        """Return the same table with its rows and columns swapped."""
        sources = [
            replace(source, figures={(b, a): text for (a, b), text in source.figures.items()})
            for source in self.sources
        ]
        return Grid(self.columns, self.rows, sources)


def label_of(runs: Runs, is_reduced: bool = False) -> str:
    """Return the label of these runs in a table: "ours" if they come with epidg, else "yours".

    With `is_reduced`, which means a smaller protocol than the paper's, it adds ", reduced".
    """
    whose = OURS if runs.is_reference else YOURS
    return f"{whose}, reduced" if is_reduced else whose


def origin_of(runs: Runs) -> str:
    """Return a sentence that names the runs' study, and says if they are epidg's or the project's.

    It has no full stop, so that the caller can continue it.
    """
    if runs.is_reference:
        return f"These are the runs of the study {runs.study} that come with epidg"
    return f"These are this project's runs of the study {runs.study}"


def accuracy_grid(paper: Paper, exhibit: Exhibit, all_runs: AllRuns) -> Grid:
    """Make a table of accuracies. It has only the rows and columns that the paper prints."""
    table = paper.tables[exhibit.table]
    published = [figure for column in table.columns.values() for figure in column if figure]
    decimals = 1 if all(figure == round(figure, 1) for figure in published) else 2
    quoted = {
        (row, key): f"{figure:.{0 if row == VD_SCORE else decimals}f}"
        for key in table.columns
        for row, figure in quoted_by_row(table, key).items()
    }
    names = paper.names | exhibit.names
    quoted_rows = {row for row, _ in quoted}
    if len(table.targets) == 1:  # the average would repeat that target
        quoted_rows.remove(AVERAGE)
    rows = [row for row in [*table.targets, AVERAGE, VD_SCORE] if row in quoted_rows]
    grid = Grid(
        {row: names.get(row, row) for row in rows},
        {key: names[key] for key in table.columns},
        [Source(QUOTED, quoted, f"Accuracy (%), from {table.cited(paper)}.")],
    )

    # A source is left out if those before it have all its cells, with at least as many seeds.
    most_seeds: dict[tuple[str, str], int] = {}
    for runs in all_runs.of(exhibit.studies) + all_runs.of(list(exhibit.reduced)):
        figures = _figures_of(runs, table, rows)
        seeds = {cell: runs.cell(*cell).n for cell in figures}
        if any(number > most_seeds.get(cell, -1) for cell, number in seeds.items()):
            most_seeds |= {cell: max(n, most_seeds.get(cell, 0)) for cell, n in seeds.items()}
            is_reduced = runs.study in exhibit.reduced
            explanation = _explanation(runs, exhibit, table, figures)
            label = label_of(runs, is_reduced)
            if any(source.label == label for source in grid.sources):
                label += f" ({runs.study})"
            grid.sources.append(Source(label, figures, explanation, runs, is_reduced))
    return grid.transposed() if exhibit.layout == "methods_in_rows" else grid


def _figures_of(runs: Runs, table: PublishedTable, rows: list[str]) -> Figures:
    """Return the text of each of a published table's cells that these runs have a result for."""
    figures = {}
    for row in rows:
        mark = ""
        if row not in table.targets and not runs.has_all_targets(table):
            if row == VD_SCORE or len(runs.targets) == 1:
                continue
            mark = f" {FEWER_TARGETS}"
        for key in table.columns:
            cell = runs.cell(row, key)
            if cell.n:
                figures[row, key] = f"{cell}{mark}"
            elif cell.failed:
                figures[row, key] = str(cell)
    return figures


def _explanation(runs: Runs, exhibit: Exhibit, table: PublishedTable, figures: Figures) -> str:
    """Say which runs gave these figures, and how their protocol differs from the paper's."""
    seeds = max(runs.cell(*cell).n for cell in figures)
    sentences = [f"{origin_of(runs)}."]
    if seeds > 1:
        sentences.append(f"Each figure is the mean ± standard error over {seeds} seeds.")
    if any("(n = " in text for text in figures.values()):
        sentences.append("Where seeds are missing, n is the number of finished seeds.")
    elif seeds == 1:
        sentences.append("Each figure is from one seed.")

    differing: dict[str, list[str]] = {}  # the columns' titles, by how they differ
    keys = dict.fromkeys(key for _, key in figures)
    for column in (runs.columns[key] for key in keys):
        if reasons := departures(runs.results.plan, column.spec, table):
            differing.setdefault("; ".join(reasons), []).append(column.title)
    if runs.study in exhibit.reduced:
        sentences.append(f"The protocol is reduced: {exhibit.reduced[runs.study]}.")
    else:
        for reasons_text, titles in differing.items():
            which = "" if len(titles) == len(keys) else f" for {join_with_and(titles, 12)}"
            sentences.append(f"The protocol{which} is not the paper's: {reasons_text}.")
    if any(text.endswith(FEWER_TARGETS) for text in figures.values()):
        sentences.append(
            f"{FEWER_TARGETS} marks an average over {plural(len(runs.targets), 'target')}, "
            f"where the paper has {len(table.targets)}."
        )
    if precision := arithmetic(runs.results.runs.values()):
        sentences.append(f"The models were trained {precision}.")
    return " ".join(sentences)


def cost_grid(paper: Paper, exhibit: Exhibit, all_runs: AllRuns) -> Grid:
    """Make the MetaCNN supplement's Table 1, from the first study that counts a network's cost."""
    table = paper.tables[exhibit.table]
    rows = ["Parameters (M)", "FLOPs (M)"]
    quoted = {
        (row, key): f"{figure:g}"
        for key, figures in table.columns.items()
        for row, figure in zip(rows, figures, strict=True)
    }
    grid = Grid(
        {row: row for row in rows},
        {key: paper.names[key] for key in table.columns},
        [Source(QUOTED, quoted, f"In millions, from {table.cited(paper)}.")],
    )
    for runs in all_runs.of(exhibit.studies):
        entries = runs.results.study.settings.tables.values()
        if method := next((entry.cost for entry in entries if entry.cost), ""):
            counted = cost_table(runs.results, TableEntry(cost=method))
            figures = {
                (row, key): str(cell)
                for row, counts in zip(rows, counted.rows, strict=True)
                for key, cell in zip(table.columns, counts.cells, strict=False)
                if cell.n
            }
            if figures:
                grid.sources.append(Source(label_of(runs), figures, counted.caption, runs))
                break
    return grid


def sizes_grid(paper: Paper, exhibit: Exhibit, all_runs: AllRuns) -> Grid:
    """Make the Episodic paper's Table 6, counted from the data that the runs have read."""
    columns = ["Samples", "Domains", "Classes"]
    quoted = Source(QUOTED, {}, f"From {exhibit.name} of {paper.source}.")
    counted: dict[str, Source] = {}  # by label
    for dataset, size in exhibit.sizes.items():
        cells = [(dataset, column) for column in columns]
        quoted.figures |= {cell: f"{n:,}" for cell, n in zip(cells, size.quoted, strict=True)}
        for runs in all_runs.of(size.studies):
            if counts := _sizes_of(runs):
                label = label_of(runs)
                whose = "the runs that come with epidg" if runs.is_reference else "your runs"
                explanation = f"Counted in the data of {whose}."
                source = counted.setdefault(label, Source(label, {}, explanation))
                source.figures |= {cell: f"{n:,}" for cell, n in zip(cells, counts, strict=True)}
                break
    rows = {dataset: dataset for dataset in exhibit.sizes}
    return Grid(rows, {column: column for column in columns}, [quoted, *counted.values()])


def _sizes_of(runs: Runs) -> list[int]:
    """Count a dataset's samples, domains and classes, if the runs have read all its domains."""
    plan, domains = runs.results.plan, list(runs.results.domains.values())
    if len(domains) < len(plan.data.digests):
        return []
    classes = [label for domain in domains for label in domain["classes"]]
    samples = sum(domain["shape"][0] for domain in domains)
    return [samples, len(domains), len(set(classes) if plan.protocol.shares_classes else classes)]
