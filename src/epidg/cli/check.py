"""`epidg check`: plan a study and read all of its data, before any time is spent on training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from epidg.checks import own_code, study_data
from epidg.checks.audit import Audit, audit
from epidg.checks.estimate import advice
from epidg.checks.estimate.sizes import Sizes, expected_sizes
from epidg.cli.bar import progress_bar
from epidg.core.wording import plural, size
from epidg.data.prepare import Unreadable
from epidg.errors import Unavailable
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.records import Records
from epidg.report.results import Results
from epidg.report.searches import sentence
from epidg.report.tables.captions import describe
from epidg.training import devices

_MAX_CLASSES = 400  # rows of counts


def examine(name: str, estimate: bool = False, changes: Sequence[str] = ()) -> None:
    """Check a study, its own code and its data. Print the counts, and any notes."""
    plan = Plan.named(name, read_config(), changes)
    study, dataset = plan.study, plan.dataset
    runs = len(Records(plan).ablations().runs)
    finished = runs - len(Records(plan).unfinished())
    print(f"{study.file} is valid.")
    print(f"Network: {describe(study.network, plan.data.kind == 'images')}")
    print(
        f"Runs: {runs:,} ({plural(len(study.specs), 'method')}, "
        f"{plural(len(plan.splits), 'split')}, {plural(len(study.settings.seeds), 'seed')}), "
        f"{finished:,} finished"
    )
    if study.search:
        print(sentence(Results(plan)))
    _print_each(own_code.try_methods(study))
    if missing := dataset.missing(plan.domains):
        sizes = dataset.download_size(plan.domains)
        if sizes is None:
            raise Unavailable(missing)
        known = f" ({size(total)} or more)" if (total := sum(filter(None, sizes))) else ""
        print(f"The data was not checked. {missing} `epidg run {name}` downloads it{known}.")
        expected = expected_sizes(plan)
        _print_each(own_code.try_networks(plan, expected.width))
        if estimate:
            _estimate(plan, expected)
        return

    with progress_bar() as progress:
        dataset.fetch(plan.domains, progress, download=False)
        audited = audit(
            dataset, plan.domains, plan.data.sample_kind, devices.usable_cores(), progress
        )
    if audited.unreadable and not dataset.skip_unreadable:
        raise Unreadable(dataset, plan.data.sample_kind, audited.unreadable)
    _print_each(own_code.try_networks(plan, audited.width))
    print(
        f"Data: {dataset.title}, "
        + (plural(audited.width, "feature") if audited.width else plan.data.kind)
    )
    parts = study_data.parts_of(plan, audited)
    print(f"\n{_counts(plan, audited, parts)}\n")
    for line in plan.data.summary_lines(50):
        print(line)
    for problem in audited.unreadable:
        print(f"Skipped: {problem}")
    notes = study_data.notes_on_overlap(plan, audited) + study_data.notes_on_classes(plan, audited)
    for note in notes:
        print(f"Note: {note}")
    if estimate:
        part_sizes = {domain: Counter(rows) for domain, rows in parts.items()}
        classes = {domain: len(counts) for domain, counts in audited.counts.items()}
        _estimate(plan, Sizes(part_sizes, classes, audited.width))


def _print_each(lines: Iterator[str]) -> None:
    """Print each line as soon as it is made, because the next check may raise an error."""
    for line in lines:
        print(line)


def _estimate(plan: Plan, sizes: Sizes) -> None:
    """Print the time, memory and disk that the study's remaining jobs will take."""
    with progress_bar() as progress:
        lines = advice.describe(plan, sizes, read_config(), progress)
    print("", *lines, sep="\n")


def examine_file(file: Path) -> None:
    """Test the method or the network in a user's Python file, and print the checks that passed."""
    print(own_code.try_file(file))


def _counts(plan: Plan, audited: Audit, parts: dict[str, np.ndarray]) -> str:
    """Return a text table of sample counts, with a column for each domain.

    It has a row for each class, for the totals, and for the training, validation and test parts.
    """
    domains = plan.domains
    grid = [["class", *domains]]
    if len(audited.labels) <= _MAX_CLASSES:
        for label in audited.labels:
            grid.append(
                [audited.spellings[label], *(str(audited.counts[d][label]) for d in domains)]
            )
    grid.append(["(classes)", *(str(len(audited.counts[domain])) for domain in domains)])
    grid.append(["(total)", *(str(audited.counts[domain].total()) for domain in domains)])
    for part in ("train", "val", "test"):
        if any(numbers := [int((parts[domain] == part).sum()) for domain in domains]):
            grid.append([f"({part})", *map(str, numbers)])
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in grid
    )
