"""`config/datasets.yaml`: each benchmark's sources, checksums and expected counts."""

from functools import cache
from typing import Literal

from pydantic import Field

from epidg.core.files import Json
from epidg.data.download.source import Source
from epidg.data.kinds import KINDS
from epidg.data.readers.table import TableSettings
from epidg.project import DATASETS, STOCK
from epidg.settings import Document, Names, Settings


class RequiredFile(Settings):
    """Something that must be on disk, and where to get it if it is not."""

    domains: Names = ["*"]  # patterns for the domains that need it
    found_by: Names = []  # patterns that show it is there, besides its sources' file names
    sources: list[Source] = []
    for_official_split: bool = False  # not needed with `split: random`


class Entry(TableSettings):
    """One benchmark's entry in `config/datasets.yaml`."""

    title: str
    credit: str = ""
    reader: str
    kind: Literal[*KINDS] = "images"  # type: ignore[valid-type]
    # Samples in each domain: a number, a number for each part, or nothing where it is not known.
    domains: dict[str, int | dict[str, int] | None] = Field(min_length=1)
    totals: list[int] = []  # the sizes of its known releases, where they differ
    aliases: dict[str, Names] = {}  # a domain's names in other packagings
    class_names: Names = []  # for labels 0, 1, 2...
    keep_classes: Names = []  # all of them if empty
    actors: Names = []  # of IXMAS's clips: those to keep, or all if empty
    folders: Names = []  # its names in DomainBed's and Dassl's data directories
    part_folders: dict[str, str] = {}  # a part's folder, where the packaging has a split
    truncated_jpegs: bool = False  # read them as far as they go, as DomainBed does
    width: int | None = None
    window: list[int] = []  # time steps and channels, if the samples are windows
    by_content: bool = False  # no canonical copy is known, so it is identified like own data
    skip_unreadable: bool = False
    files: list[RequiredFile] = []
    files_of: str = ""  # another dataset, whose folders hold this one's files too
    by_hand: str = ""  # what to put in data/raw/<dataset>/
    note: str = ""  # for every caption

    def size(self, domain: str) -> int | None:
        """Return the number of samples that a domain should have, or None if it is unknown."""
        expected = self.domains[domain]
        return sum(expected.values()) if isinstance(expected, dict) else expected


@cache
def _stock() -> Document:
    """Return the `config/datasets.yaml` that comes with the package."""
    return Document(STOCK / DATASETS)


def _project() -> Document | None:
    """Return the project's own `config/datasets.yaml`, or None if it has none."""
    has_own_file = DATASETS.exists() and DATASETS.resolve() != (STOCK / DATASETS).resolve()
    return Document(DATASETS) if has_own_file else None


def names() -> list[str]:
    """Return the names of all benchmarks: the package's and the project's."""
    project = _project()
    return list(_stock().content | (project.content if project else {}))


def stock_entry(name: str) -> Entry | None:
    """Return the package's entry for a benchmark, without the project's changes, or None."""
    stock = _stock()
    if name not in stock.content:
        return None
    return stock.parse(Entry, stock.content[name], [name])


def entry(name: str) -> Entry:
    """Return a benchmark's entry: the package's, overridden by the keys in the project's file."""
    document = _project()
    if document is None or name not in document.content:
        document = _stock()
    content: Json = document.content[name] or {}
    if isinstance(content, dict):  # anything else is refused by `parse`
        content = _stock().content.get(name, {}) | content
    return document.parse(Entry, content, [name])
