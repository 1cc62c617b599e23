"""What every reader yields, and how names are matched and ordered."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

Kind = Literal["images", "features"]

# An image file, its bytes, its pixels, a row of features, or a function that fetches one of these.
Content = Path | bytes | np.ndarray | Callable[[], bytes | np.ndarray]

PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "crossval", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(slots=True)
class Sample:
    name: str  # within its domain: `dog/056_0001.jpg`, or a row's number
    label: str
    content: Content
    part: str = ""  # train, val or test, where the data says so
    group: str = ""  # samples of one group stay on one side of every split


def name_key(name: str, keep_case: bool = False) -> str:
    """`Real World` and `real_world` are one name, as are the two Unicode forms of `café`."""
    text = re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip())
    return text if keep_case else text.casefold()


def natural(name: str) -> tuple[list[str], str]:
    """A sort key that puts 2 before 10, and is the same on every file system."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name_key(name)).split("/"), name
