"""The types that hold samples, and the rules for matching and sorting names."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

# The three forms in which a network is given a sample: a row, time steps by channels, or pixels.
# Each kind of sample in `kinds/` has one of them.
Form = Literal["features", "windows", "images"]

# An image's or a clip's file, an image's bytes or pixels, a row, or a function that fetches one.
Content = Path | bytes | np.ndarray | Callable[[], bytes | np.ndarray]

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})  # in any letter case

# If a column has more than FEW_CATEGORIES categories, a model knows only those with at least
# LEAST_CATEGORY_ROWS training rows.
FEW_CATEGORIES = 50
LEAST_CATEGORY_ROWS = 3

# The part of a split that each usual name stands for.
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "crossval", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class BadSample(Exception):
    """A sample cannot be decoded. The message says what is wrong with it."""


class EmptySample(BadSample):
    """An undamaged file in which decoding found nothing. If kept, it is stored as `values`."""

    def __init__(self, message: str, values: np.ndarray) -> None:
        """Keep the message, and the `values` to store if the empty sample is kept anyway."""
        super().__init__(message)
        self.values = values


@dataclass(slots=True)
class Sample:
    """One labelled sample of a domain."""

    name: str  # within its domain: `dog/056_0001.jpg`, or a row's number
    label: str
    content: Content
    part: str = ""  # train, val or test, where the data says so
    group: str = ""  # samples of one group stay on one side of every split


@dataclass
class Numbered(Sequence[str]):
    """A sequence of names like `row 7`, each of which is built only when it is asked for."""

    start: str
    numbers: np.ndarray

    def __len__(self) -> int:
        """Return the number of names."""
        return len(self.numbers)

    def __getitem__(self, row: Any) -> Any:
        """Build the name at this position, such as `row 7`."""
        return f"{self.start}{self.numbers[row]}"

    def __iter__(self) -> Iterator[str]:
        """Yield all the names in order, such as `row 1`, `row 2` and so on."""
        return (f"{self.start}{number}" for number in self.numbers.tolist())


@dataclass
class Domain:
    """A domain's samples as columns, which is much faster than an object for each sample."""

    names: Sequence[str]
    labels: list[str]
    contents: list[Content] | np.ndarray  # or one array, with a sample in each row
    parts: list[str]
    groups: list[str]
    # For the rows of a table: where each is in its file, like `patients.csv line 63`. Their names
    # count within the domain, and only those are part of the data's digest.
    places: Sequence[str] | None = None

    @classmethod
    def of(cls, samples: list[Sample]) -> "Domain":
        """Turn a list of samples into a `Domain`, with a list of their names, labels and so on."""
        keys = ("name", "label", "content", "part", "group")
        return cls(*([getattr(sample, key) for sample in samples] for key in keys))

    def samples(self) -> list[Sample]:
        """Return a `Sample` object for each of the domain's rows."""
        return list(map(Sample, self.names, self.labels, self.contents, self.parts, self.groups))

    def take(self, rows: Sequence[int] | np.ndarray) -> "Domain":
        """Return a new domain with only these rows."""

        def taken(column: Any) -> Any:
            """Return the chosen rows of an array or a list, or None if the column is None."""
            if column is None:
                return None
            return column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]

        return Domain(*map(taken, vars(self).values()))


def form_of(shape: Sequence[int]) -> Form:
    """Return `features` for a sample with one axis, `windows` for two, and otherwise `images`."""
    if len(shape) == 1:
        return "features"
    return "windows" if len(shape) == 2 else "images"


def category_code(text: str) -> float:
    """Return what a stored row holds for a category: a whole number that float32 keeps exactly.

    It depends on the text alone, so no domain's rows depend on the categories of another.
    """
    return float(int.from_bytes(hashlib.sha256(text.encode()).digest()[:3]))


def name_key(name: str, keep_case: bool = False) -> str:
    """Return the form in which names are compared, so that `Real World` equals `real_world`.

    The two Unicode spellings of an accented letter, as in `café`, become equal too.
    """
    text = re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip())
    return text if keep_case else text.casefold()


def natural(name: str) -> tuple[list[str], str]:
    """Return a sort key that puts `img2` before `img10`, and is the same on every file system."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name_key(name)).split("/"), name
