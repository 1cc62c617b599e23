"""What a run's record and a score hold.

Every record is read through `read_as`. A key that earlier releases did not write has its default
here, so that no other code has to know of them.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from epidg.core.files import Json, read_json
from epidg.errors import UserError
from epidg.training.loop import History

T = TypeVar("T")
EMPTY_DICT: Any = Field(default={})


class SourceData(TypedDict):
    """A source domain's checksums, and how many of its samples trained and validated a run."""

    digest: str  # in the run's fingerprint
    sha256: str  # of the prepared samples
    train: int
    validation: int


class RunRecord(History):
    """`run.json`: what a run was trained from, and how its training went."""

    run: str
    method: str
    seed: int
    settings: Json
    network: Json
    train: Json
    split: Json
    own_code: Annotated[dict[str, str], EMPTY_DICT]  # each file's digest
    dataset: str
    data: dict[str, SourceData]
    versions: Json
    pretrained_source: Annotated[str, Field(default="")]
    device: str
    hardware: Annotated[str, Field(default="")]
    threads: int
    weights_sha256: str
    decision: Annotated[Json, EMPTY_DICT]  # the threshold and the shift of the logits


@with_config(ConfigDict(extra="allow"))
class Score(TypedDict, total=False):
    """One evaluation's record. A scorer declares any further keys in its `record_type`."""

    scorer: str
    weights_sha256: str
    target: str
    sha256: str  # of the target's prepared samples
    samples: int
    left_out: Annotated[int, Field(default=0)]  # because a source has them
    in_sources: int  # a benchmark's samples that a source has too, and that are still scored
    overlaps_version: int  # of the rules that counted those
    unseen_class_samples: Annotated[int, Field(default=0)]
    # The next keys describe predictions. A row of numbers is one text, to keep the file short.
    accuracy: float
    metrics: Annotated[dict[str, float | None], EMPTY_DICT]
    without_each_block: Annotated[dict[str, str], EMPTY_DICT]
    classes: list[str]
    positive: str
    right_by_class: list[int]
    samples_by_class: list[int]
    confusion: list[str]
    curves: dict[str, str]
    # The next keys describe a linear SVM.
    c: float
    part: str


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    """Return pydantic's validator for a record's type. It is slow to build, so it is cached."""
    return TypeAdapter(kind)


def read_as(kind: type[T], path: Path) -> T:
    """Read a record in the present format, and check the type of each value."""
    try:
        return cast(T, _adapter(cast(type, kind)).validate_python(read_json(path)))
    except ValidationError as invalid:
        key = ".".join(map(str, invalid.errors()[0]["loc"]))
        raise UserError(
            f"{path} is damaged: it lacks `{key}`, or has a value of the wrong kind there. Restore "
            "it from a copy, or delete it and it will be made again."
        ) from None


def curve_points(record: RunRecord) -> Iterator[tuple[int, str, float]]:
    """Yield the step, the curve's name and the value of each point of a run's curves."""
    for point in record["curve"]:
        for name, value in point.items():
            if name != "step":
                kind = "logged" if name in record["logged"] else "loss"
                yield point["step"], f"{kind}.{name}", value
    for point in record["training_loss"]:
        yield point["step"], "training_loss", point["loss"]
    for check in record["validation"]:
        yield check["step"], "validation", check["accuracy"]
        yield from ((check["step"], f"validation.{d}", v) for d, v in check["by_source"].items())


def flat_settings(record: RunRecord) -> Json:
    """Return all of a run's settings in one dict, with keys like `train.lr`."""
    parts = {
        "settings": record["settings"],
        "network": record["network"],
        "train": record["train"],
        "split": record["split"],
    }
    return {f"{name}.{key}": value for name, part in parts.items() for key, value in part.items()}
