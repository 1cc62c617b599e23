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
        return f"{self.name} of {self.source or paper.source}"


class Paper(Settings):
    title: str
    source: str
    tables: dict[str, PublishedTable]


@cache
def papers() -> dict[str, Paper]:
    documents = map(Document, sorted((STOCK / PAPERS).glob("*.yaml")))
    return {document.path.stem: document.parse(Paper, document.content) for document in documents}


def published_tables() -> dict[str, tuple[Paper, PublishedTable]]:
    return {
        f"{paper_name}/{name}": (paper, table)
        for paper_name, paper in papers().items()
        for name, table in paper.tables.items()
    }
