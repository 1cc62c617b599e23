"""What a paper's page shows: each of its tables and figures, and how far we have come with it."""

from collections import Counter
from dataclasses import dataclass, field

from epidg.core.wording import join_with_and, plural, sentence_case
from epidg.records import reference
from epidg.records.reference import Entry
from epidg.report.figures import figures_of
from epidg.report.papers import figures, grids, scoreboard  # noqa: F401 (for `figures_of`)
from epidg.report.papers.grids import Grid, Source
from epidg.report.papers.runs import AllRuns, Runs
from epidg.report.papers.scoreboard import NOT_RUN, Line
from epidg.report.tables.quoting import NOT_JUDGED, REPRODUCED
from epidg.study.papers import Exhibit, Paper, PublishedTable, Recipe, papers, published_tables

DIFFERS, PARTLY_RUN, REDUCED, DRAWN = "differs", "partly run", "reduced protocol", "drawn"
_ALL_RUNS = "Nothing has been run at full size."
# How each state is said of several tables, in the order in which they are counted.
_COUNTED_AS = {
    REPRODUCED: "reproduced",
    DIFFERS: "different from the paper",
    DRAWN: "drawn",
    NOT_JUDGED: "not judged",
    PARTLY_RUN: "partly run",
    REDUCED: "run only with a reduced protocol",
    NOT_RUN: "not run",
}


@dataclass(frozen=True)
class Verdict:
    """The scoreboard's line for one method of a table."""

    source: Source  # the runs that were judged
    method: str
    targets: list[str]  # those that were judged, or none if the average was
    line: Line
    margin: float

    @property
    def is_yours(self) -> bool:
        """Return True if the runs are the project's, and False if they come with epidg."""
        return bool(self.source.runs and not self.source.runs.is_reference)

    @property
    def where(self) -> str:
        """Say what was judged, like `on average` or `on MNIST-M / USPS`."""
        return f"on {' / '.join(self.targets)}" if self.targets else "on average"

    @property
    def reason(self) -> str:
        """Return a sentence on how far from the paper's figure ours may be and still reproduce it.

        If the result was not judged, the sentence says why not.
        """
        if self.line.verdict == NOT_JUDGED:
            return f"{sentence_case(self.line.remark.partition(';')[0])}."
        return f"The margin is {self.margin:g} points."


@dataclass
class Section:
    """One table or figure on a paper's page."""

    exhibit: Exhibit
    state: str = ""  # empty for a diagram, which needs no runs
    summary: str = ""  # our main figures beside the quoted ones, in one line
    lacks: str = ""  # the runs that are missing, in a sentence
    recipe: Recipe | None = None
    notes: list[str] = field(default_factory=list)
    grid: Grid | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    drawn_from: Runs | None = None

    @property
    def command(self) -> str:
        """Return the command that makes this table or figure."""
        return f"epidg run {self.exhibit.studies[0]}"


@dataclass
class Page:
    """A paper, with a section for each of its tables and figures."""

    key: str  # the name of its file in `config/papers/`
    paper: Paper
    sections: list[Section]


def paper_pages(all_runs: AllRuns) -> list[Page]:
    """Return the page of each paper. The papers that epidg covers in whole come first."""
    return [
        Page(key, paper, [_section(key, paper, exhibit, all_runs) for exhibit in paper.contents])
        for key, paper in sorted(papers().items(), key=lambda item: not item[1].whole)
    ]


def tally(sections: list[Section]) -> str:
    """Count tables and figures by their state, like `2 reproduced, 1 partly run, 7 not run`."""
    counts = Counter(section.state for section in sections)
    return ", ".join(
        f"{counts[state]} {words}" for state, words in _COUNTED_AS.items() if counts[state]
    )


def _section(key: str, paper: Paper, exhibit: Exhibit, all_runs: AllRuns) -> Section:
    """Gather what is known of one table or figure of the paper with this key."""
    section = Section(exhibit, notes=[exhibit.note])
    if exhibit.studies:
        section.recipe, section.state = paper.recipes[exhibit.studies[0]], NOT_RUN
        section.lacks = _ALL_RUNS
    if exhibit.table:
        section.notes.append(paper.tables[exhibit.table].note)

    if exhibit.figure:
        _add_figure(section, all_runs)
    elif exhibit.sizes:
        _add_sizes(section, grids.sizes_grid(paper, exhibit, all_runs))
    elif exhibit.layout == "cost":
        _add_cost(section, grids.cost_grid(paper, exhibit, all_runs))
    elif exhibit.table:
        grid = grids.accuracy_grid(paper, exhibit, all_runs)
        _add_accuracies(section, grid, f"{key}/{exhibit.table}")
    return section


def _add_figure(section: Section, all_runs: AllRuns) -> None:
    """Choose the runs from which a paper's figure is drawn, and set the section's state to match.

    They are the first that have data for all the figure's methods. Full-size runs are tried before
    reduced ones. If no runs have the data, the section is not changed.
    """
    exhibit = section.exhibit
    for runs in all_runs.of(exhibit.studies) + all_runs.of(list(exhibit.reduced)):
        kind = figures_of(runs.results).get(exhibit.figure)
        if kind and kind.data and set(kind.data(runs.results).method) >= set(exhibit.methods):
            section.drawn_from = runs
            section.summary = f"{grids.origin_of(runs)}."
            is_finished = all(
                outcome.score
                for outcome in runs.results.outcomes
                if outcome.evaluation.spec.label in exhibit.methods
            )
            if runs.study in exhibit.reduced:
                section.state = REDUCED
                section.summary += f" The protocol is reduced: {exhibit.reduced[runs.study]}."
                if not is_finished:
                    section.summary += " Some targets or seeds have not finished."
            elif is_finished:
                section.state, section.lacks = DRAWN, ""
            else:
                section.state, section.lacks = (
                    PARTLY_RUN,
                    f"Some runs of {runs.study} have not finished.",
                )
            return


def _add_sizes(section: Section, grid: Grid) -> None:
    """Add a table of datasets' sizes. It is reproduced if every count is the paper's."""
    section.grid = grid
    equal, different, missing = [], [], []
    for row in grid.rows:
        quoted, *counted = (cells for _, cells in grid.lines(row))
        if not counted:
            missing.append(row)
        elif counted[0] == quoted:
            equal.append(row)
        else:
            different.append(row)
    if not (equal or different):
        return
    section.lacks = f"{_and(missing)} must still be counted." if missing else ""
    section.state = DIFFERS if different else PARTLY_RUN if missing else REPRODUCED
    sentences = {
        "The counts of {} are the paper's.": equal,
        "The counts of {} are not the paper's.": different,
        "We have not counted {}.": missing,
    }
    section.summary = " ".join(text.format(_and(rows)) for text, rows in sentences.items() if rows)


def _add_cost(section: Section, grid: Grid) -> None:
    """Add a table of parameters and FLOPs. It has no margin, and so gets no verdict."""
    section.grid = grid
    if grid.ours:
        section.state, section.lacks = NOT_JUDGED, ""
        totals = []
        for row in grid.rows:
            (_, quoted), (_, counted) = grid.lines(row)
            totals.append(f"{counted[-1]}M ({quoted[-1]}M)")
        section.summary = "Our network has {} parameters and {} FLOPs.".format(*totals)


def _add_accuracies(section: Section, grid: Grid, published: str) -> None:
    """Add a table of accuracies, with the scoreboard's verdict on each of its main methods.

    `published` names the table, like `episodic/table4`.
    """
    section.grid = grid
    if not grid.ours:
        return
    paper, table = published_tables()[published]
    entries = [entry for entry in reference.scoreboard() if entry.published == published]
    # Full-size runs are judged by a reduced study's entry only if the table has no other.
    main = [entry for entry in entries if entry.study not in section.exhibit.reduced] or entries
    full_size = [source.runs for source in grid.ours if source.runs and not source.is_reduced]
    # The summary speaks of one protocol: the paper's, or else the first reduced one.
    summed_up = [source for source in grid.ours if not source.is_reduced] or grid.ours[:1]
    studies = [source.runs.study for source in summed_up if source.runs]
    summed_up_entries = main if full_size else [e for e in entries if e.study in studies]
    summaries, not_run = [], []
    for entry in entries:
        targets = [paper.names.get(target, target) for target in entry.targets]
        by_method = _verdicts(entry, grid, targets, judges_full_size=entry in main)
        section.verdicts += by_method.values()
        summaries.append(_summary([v for v in by_method.values() if v.source in summed_up]))
        if entry in summed_up_entries:
            not_run += [title for key, title in entry.methods.items() if key not in by_method]
    if not_run:
        summaries.append(f"There is no average yet for {_and(not_run)}.")
    if full_size:
        section.lacks = _missing_runs(full_size, table, paper.names | section.exhibit.names)
        if len(full_size) < len(grid.ours):
            summaries.append("There are also runs of a reduced protocol.")
    else:
        differences = section.exhibit.reduced[studies[0]]
        summaries.append(f"The protocol is reduced: {differences}.")
    section.summary = " ".join(filter(None, summaries)) or section.lacks

    verdicts = {v.line.verdict for v in section.verdicts if not v.source.is_reduced}
    if not full_size:
        section.state = REDUCED
    elif verdicts - {REPRODUCED, NOT_JUDGED}:
        section.state = DIFFERS
    elif verdicts == {REPRODUCED} and not not_run:
        section.state = REPRODUCED
    else:
        section.state = PARTLY_RUN if section.lacks else NOT_JUDGED


def _missing_runs(full_size: list[Runs], table: PublishedTable, names: dict[str, str]) -> str:
    """Name the columns of a published table that none of these studies has finished."""
    not_started, unfinished = [], []
    for key in table.columns:
        by_study = [[runs.cell(target, key) for target in table.targets] for runs in full_size]
        if not any(cell.n for cells in by_study for cell in cells):
            not_started.append(names[key])
        elif not any(all(cell.n and cell.complete for cell in cells) for cells in by_study):
            unfinished.append(names[key])
    groups = {
        "There are no runs of {}.": not_started,
        "Some targets or seeds are missing for {}.": unfinished,
    }
    return " ".join(text.format(_and(titles)) for text, titles in groups.items() if titles)


def _verdicts(
    entry: Entry, grid: Grid, targets: list[str], judges_full_size: bool
) -> dict[str, Verdict]:
    """Return each method's verdict on whether it reproduces a paper's figure, by the method's key.

    `entry` says which methods are judged and by what margin. Each is judged on the first runs in
    `grid` that have finished it: full-size runs if `judges_full_size`, or the entry's own study.
    """
    # An entry may describe a reduced study. What it says of that is not true of full-size runs.
    at_full_size = entry.model_copy(update={"reduced": False, "differs": ""})
    by_method: dict[str, Verdict] = {}
    for source in grid.ours:
        if not source.runs:
            continue
        if source.is_reduced and source.runs.study == entry.study:
            judged = scoreboard.judge(entry, source.runs)
        elif not source.is_reduced and judges_full_size:
            judged = scoreboard.judge(at_full_size, source.runs)
        else:
            continue
        for key, lines in judged.items():
            if lines and not lines[-1].is_one_target:
                verdict = Verdict(source, entry.methods[key], targets, lines[-1], entry.margin)
                by_method.setdefault(key, verdict)
    return by_method


def _summary(verdicts: list[Verdict]) -> str:
    """Sum verdicts up, like `We reproduce ERM with 15.5 (17.1) and IRM with 66.8 (66.9).`"""
    alike: dict[tuple[bool, str, str, int], list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.line.published:
            key = verdict.is_yours, verdict.line.verdict, verdict.reason, verdict.line.seeds
            alike.setdefault(key, []).append(verdict)
    return " ".join(map(_sentence, alike.values()))


def _sentence(verdicts: list[Verdict]) -> str:
    """Return a sentence on methods with the same verdict, like `We reproduce IRM with 66.8 (66.9).`

    The figure in brackets is the paper's.
    """
    first = verdicts[0]
    who, outcome = "You" if first.is_yours else "We", first.line.verdict
    where = f" on {_and(first.targets)}" if first.targets else ""
    if len(first.targets) > 1:  # two figures for each method are too many for a sentence
        methods = _and([verdict.method for verdict in verdicts])
        if outcome == REPRODUCED:
            return f"{who} reproduce {methods}{where}."
        return sentence_case(f"{methods} {'are' if verdicts[1:] else 'is'} {outcome}{where}.")

    numbers = {v.method: f"{v.line.mean} ({v.line.published})" for v in verdicts}
    if outcome == REPRODUCED:
        results = [f"{method} with {figure}" for method, figure in numbers.items()]
        return f"{who} reproduce {_and(results)}{where}."
    results = [f"{figure} for {method}" for method, figure in numbers.items()]
    text = f"{who} get {_and(results)}{where}"
    if outcome != NOT_JUDGED:
        return f"{text}, which is {outcome}."
    if first.source.is_reduced:
        return f"{text}, with {plural(first.line.seeds, 'seed')}."
    return f"{text}. {first.reason}"


def _and(words: list[str]) -> str:
    """Join all the words as in a sentence, like `DANN, MLDG and Reptile`."""
    return join_with_and(words, limit=len(words))
