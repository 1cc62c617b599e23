"""The records of our own full-size runs, which come with the package. No launch uses them as runs.

reference/<study>/study.yaml   the study as it was run, so that later edits do not hide its runs
reference/<study>/records/     as under results/
reference/<study>/domains/
"""

from functools import cache

from pydantic import PositiveFloat

from epidg.core.files import fingerprint
from epidg.core.own_code import OwnCode
from epidg.data.benchmarks import catalog
from epidg.plan.digests import Digests
from epidg.plan.plan import Plan
from epidg.project import STOCK, Config
from epidg.settings import Document, Names, Settings
from epidg.study.study import Study

FOLDER = STOCK / "reference"
STUDY_FILE = "study.yaml"


class Entry(Settings):
    """A table in `reference/scoreboard.yaml`."""

    title: str
    published: str = ""  # its name in `config/papers/`, if it holds accuracies
    study: str = ""  # whose reference runs are shown, if not those of the published table's study
    methods: dict[str, str] = {}  # titles, by column
    unjudged: dict[str, str] = {}  # for those of them that have no figure to reach: why
    targets: Names = []  # a figure is judged for each. By default the average is.
    each_target: bool = False  # adds a line for each target that a method has been run on
    # How that study differs from the paper. With `reduced`, its figures get no verdict.
    differs: str = ""
    reduced: bool = False
    margin: PositiveFloat = 3  # points
    lacks: str  # what its unfinished runs need


class Entries(Settings):
    """The content of `reference/scoreboard.yaml`."""

    format: int
    tables: list[Entry]


def scoreboard() -> list[Entry]:
    """Return the entries of `reference/scoreboard.yaml`, one for each table of results.

    The scoreboard compares the runs that come with epidg with the published results.
    """
    document = Document(FOLDER / "scoreboard.yaml")
    return document.parse(Entries, document.content).tables


def names() -> list[str]:
    """List the studies that have reference runs."""
    return sorted(file.parent.name for file in FOLDER.glob(f"*/{STUDY_FILE}"))


@cache
def plan_of(name: str) -> Plan | None:
    """Return the plan of a study's reference runs, or None if it has none."""
    file = FOLDER / name / STUDY_FILE
    return stock_plan(name, Document(file)) if file.exists() else None


def stock_plan(name: str, document: Document) -> Plan:
    """Plan a study in `reference/`, ignoring the project's own methods and datasets."""
    study = Study(name, document, OwnCode({}))
    entry = catalog.stock_entry(study.source) if isinstance(study.source, str) else None
    if entry is None or entry.by_content:
        raise study.error(["dataset"], "reference runs need a stock dataset with a known content.")
    dataset = study.dataset(Config(), entry)
    return Plan(study, dataset, Digests(dataset.identity(), {}), FOLDER)


@cache
def stamp() -> str:
    """Return a fingerprint of `reference/`. When it changes, the reports are made again."""
    files = [*FOLDER.rglob("*.json"), *FOLDER.rglob("*.yaml")]
    return fingerprint(sorted((str(f.relative_to(FOLDER)), f.stat().st_size) for f in files))
