"""What the papers report and claim: `config/papers/`."""

from functools import cache
from typing import Literal

from pydantic import Field

from epidg.core.files import Json
from epidg.project import PAPERS, STOCK
from epidg.settings import Document, Names, Settings


class Claim(Settings):
    text: str  # The claim, as a sentence.
    # A column's label, and the labels of those that it is said to beat.
    beats: dict[str, Names] = Field(min_length=1)
    # What is compared. `accuracy` means the study's metric, and each of the others needs its
    # figure.
    measure: Literal["accuracy", "routing", "flatness", "atoms_used"] = "accuracy"


class Stated(Settings):
    """The settings that the paper or its code states. Whatever is absent is ours to choose."""

    network: Json = {}
    train: Json = {}
    settings: Json = {}
    departure: str = ""  # a reason why no study of ours can follow it


class PublishedTable(Stated):
    """A table's figures as a paper prints them, and the data and settings behind them."""

    name: str
    source: str = ""  # where the figures were read, if not in the paper itself
    study: str  # the stock study that reproduces it
    dataset: str
    protocol: str = "leave_one_out"
    sources: Names = []
    split: Json = {}
    by_column: dict[str, Stated] = {}
    targets: Names
    columns: dict[str, list[float | None]]  # a value for each target, then the average
    scores: dict[str, float] = {}
    note: str = ""
    claims: list[Claim] = []

    def cited(self, paper: "Paper") -> str:
        """Say where the figures come from, like "Table 4 of" followed by the paper."""
        return f"{self.name} of {self.source or paper.source}"


class Recipe(Settings):
    """What a reader must know before running the stock study behind a table or figure."""

    needs: str  # the data and weights, in a few words
    runs: int
    steps: int  # of each run, unless its method has a number of its own
    one_run: str = ""  # the flags of `epidg run` that train one cell, if that is worth trying first
    time: str = ""  # in whole sentences, and only if it has been measured


class DatasetSize(Settings):
    """A row of a published table of datasets' sizes."""

    studies: Names  # the stock studies that read all of the dataset
    quoted: list[int]  # the numbers of samples, domains and classes


class Exhibit(Settings):
    """A table or figure of a paper. With no `table`, `figure` or `sizes`, it is only described."""

    name: str  # like "Table 4"
    title: str
    note: str = ""
    studies: Names = []  # the stock studies that make it. The first is the one to run.
    # The stock studies that make it with a reduced protocol, and how each differs from the paper.
    reduced: dict[str, str] = {}
    table: str = ""  # a key of the paper's `tables`
    layout: Literal["targets_in_rows", "methods_in_rows", "cost"] = "targets_in_rows"
    corner: str = "Target"  # the heading of the table's first column
    names: dict[str, str] = {}  # where it prints names otherwise than the rest of the paper
    figure: str = ""  # a key of a study's `figures`
    methods: Names = []  # the figure is shown only when all of these have results
    sizes: dict[str, DatasetSize] = {}


class Paper(Settings):
    """A paper's tables and figures, and the studies that make them."""

    title: str
    source: str
    short: str  # what the manual calls it, like "Episodic"
    # Whether epidg covers all the tables and figures that it has of the paper, and not just one.
    whole: bool = False
    about: str = ""  # which parts of the paper are covered, and where the figures were read
    contents: list[Exhibit]  # in the paper's order
    recipes: dict[str, Recipe]  # by stock study
    names: dict[str, str] = {}  # how the paper prints the names of columns and targets
    tables: dict[str, PublishedTable]

    def studies_of(self, table: PublishedTable) -> list[str]:
        """Return the stock studies that make one of its tables at full size, the main one first."""
        exhibits = [exhibit for exhibit in self.contents if self.tables.get(exhibit.table) is table]
        return [study for exhibit in exhibits for study in exhibit.studies]


@cache
def papers() -> dict[str, Paper]:
    """Read the papers that come with epidg, by their files' names."""
    documents = map(Document, sorted((STOCK / PAPERS).glob("*.yaml")))
    return {document.path.stem: document.parse(Paper, document.content) for document in documents}


def published_tables() -> dict[str, tuple[Paper, PublishedTable]]:
    """Return each published table with its paper, by a name like `episodic/table4`."""
    return {
        f"{paper_name}/{name}": (paper, table)
        for paper_name, paper in papers().items()
        for name, table in paper.tables.items()
    }
