"""Which rows of a domain are for training, for validation and for testing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from epidg import seeds
from epidg.core.files import Json
from epidg.data.samples import FEW_CATEGORIES, category_code, name_key, natural
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.settings import Refused, Settings

MOST_CATEGORIES = 100  # of one column, that a model knows


class SplitSettings(Settings):
    # `auto` takes the data's own parts and draws those that it lacks, `official` refuses data with
    # none, and `random` draws validation anew. `train_only` trains on the validation part too, and
    # needs `train.checkpoint: last`. `no_test` is like `auto`, and trains on the test part too.
    use: Literal["auto", "official", "random", "train_only", "no_test"] = "auto"
    # The share of a source's training samples that is held out for validation.
    validation: float = Field(0.2, gt=0, lt=1)
    # The share that is first held out as a test part, in each domain that has none.
    test: float = Field(0.0, ge=0, lt=1)

    @classmethod
    def shorthand(cls, text: str) -> Json:
        return {"use": text}

    @model_validator(mode="after")
    def _test_or_none(self) -> Self:
        if self.use == "no_test" and self.test:
            raise Refused("test", "`use: no_test` holds out no test part. Remove one of them.")
        return self

    def for_deployment(self) -> Self:
        """Give the test parts to training, since a model for deployment is not tested."""
        return self.model_copy(update={"use": "no_test", "test": 0.0})

    @property
    def validates(self) -> bool:
        return self.use != "train_only"


@dataclass(frozen=True)
class Rows:
    """Some rows of a store, with their classes as numbers. A class unknown to the model is -1."""

    store: Store
    index: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    def without(self, rows: np.ndarray) -> "Rows":
        kept = ~np.isin(self.index, rows)
        return Rows(self.store, self.index[kept], self.labels[kept])


@dataclass(frozen=True)
class Split:
    """All that training is given. It has no way to reach a target domain."""

    domains: list[str]
    train: list[Rows]
    validation: list[Rows]  # empty with `split: train_only`. A tiny source's rows may be none.
    classes: list[dict[str, str]]  # label -> spelling, in the order of the logits; one per head
    shape: Sequence[int] = ()  # of a sample, if the network is to see more than a stored row
    feature_names: Sequence[str] = ()
    reading: Json = field(default_factory=dict)  # what a model needs to read new data alike
    dataset: Json = field(default_factory=dict)  # and to read its labels alike
    positive: int = 1  # the place of the positive class, if there are two

    def categories(self) -> dict[int, list[str]]:
        """List, by column, those that occur in the training rows.

        Of a column with many, they are the common ones and the gap, so the rare ones are pooled.
        """
        found: dict[int, Counter[str]] = defaultdict(Counter)
        for rows in self.train:
            for column, texts in rows.store.metadata.get("categories", {}).items():
                codes = Counter(rows.store.inputs[rows.index, int(column)].tolist())
                found[int(column)] += Counter({text: codes[category_code(text)] for text in texts})
        known = {}
        for column, counts in sorted(found.items()):
            common = [text for text, rows in counts.most_common(MOST_CATEGORIES) if rows >= 3]
            known[column] = sorted(counts if len(counts) <= FEW_CATEGORIES else ["", *common])
        return known


def split_sources(
    stores: list[Store], settings: SplitSettings, seed: int, shared_classes: bool = True
) -> Split:
    # Labels are matched by name, so a class that one domain lacks shifts nothing.
    heads = [classes_of(stores)] if shared_classes else [classes_of([store]) for store in stores]
    train, validation = [], []
    for number, store in enumerate(stores):
        classes = heads[0 if shared_classes else number]
        if len(classes) < 2:
            raise UserError(
                f"Only one class, '{next(iter(classes.values()))}', is there to learn from "
                f"{store.domain}. Check the labels with `epidg check`."
            )
        parts = parts_of(store.domain, store.manifest, settings, seed)
        train.append(select(store, need(store.domain, parts, "train"), list(classes)))
        if settings.validates:
            validation.append(select(store, np.flatnonzero(parts == "val"), list(classes)))
    if settings.validates and not any(validation):
        need(stores[-1].domain, parts, "val")
    return Split([store.domain for store in stores], train, validation, heads)


def target_rows(store: Store, settings: SplitSettings, seed: int, classes: list[str]) -> Rows:
    """A target is scored on its test part, or on all of it if it has none."""
    test = parts_of(store.domain, store.manifest, settings, seed) == "test"
    return select(store, np.flatnonzero(test) if test.any() else np.arange(len(store)), classes)


def classes_of(stores: list[Store]) -> dict[str, str]:
    spellings: dict[str, str] = {}
    for store in stores:
        spellings = store.spellings | spellings
    return {label: spellings[label] for label in sorted(spellings, key=natural)}


def select(store: Store, index: np.ndarray, classes: list[str]) -> Rows:
    number = {label: i for i, label in enumerate(classes)}
    labels = [number.get(label, -1) for label in store.manifest["label"][index]]
    return Rows(store, index, np.array(labels, dtype=np.int64))


def need(domain: str, parts: np.ndarray, part: str) -> np.ndarray:
    index = np.flatnonzero(parts == part)
    if not len(index):
        raise UserError(
            f"Domain '{domain}' has no samples for its `{part}` part: it has too few samples or "
            "groups, or only other parts. Add some, or leave it out of the study's `sources`."
        )
    return index


def parts_of(
    domain: str, manifest: dict[str, np.ndarray], settings: SplitSettings, seed: int
) -> np.ndarray:
    """`train`, `val` or `test` for each row. Only `no_test` gives up the data's test part."""
    parts = manifest["part"].copy()
    if settings.use == "official" and (parts == "").any():
        raise UserError(
            f"Domain '{domain}' has no official split. Give it train/val/test folders, split "
            "lists or a `split` column, or set `split: random` in the study."
        )
    if settings.use in ("random", "train_only"):
        parts[parts == "val"] = "train"
    if settings.use == "no_test":
        parts[parts == "test"] = "train"
    parts[parts == ""] = "train"
    validation = settings.validation if settings.validates else 0
    for part, share in (("test", settings.test), ("val", validation)):
        if share and not (parts == part).any():
            pool = np.flatnonzero(parts == "train")
            random = seeds.generator(seed, "split", name_key(domain), part)
            drawn = _draw(manifest["label"][pool], manifest["group"][pool], share, random)
            parts[pool[drawn]] = part
    return parts


def _draw(
    labels: np.ndarray, groups: np.ndarray, share: float, random: np.random.Generator
) -> list[int]:
    """About `share` of each class, in whole groups, and never all of a class."""
    units: dict[str | int, list[int]] = defaultdict(list)
    for row, group in enumerate(groups):
        units[group or row].append(row)
    members = list(units.values())
    # Groups that mix classes cannot be stratified, so they form one stratum together.
    strata: dict[str | None, list[list[int]]] = defaultdict(list)
    for i in random.permutation(len(members)):
        classes = set(labels[members[i]])
        strata[classes.pop() if len(classes) == 1 else None].append(members[i])
    drawn: list[int] = []
    wanted = 0.0  # carried from class to class, so that small classes add up to their share
    for stratum in strata.values():
        wanted += share * sum(len(unit) for unit in stratum)
        for unit in stratum[1:]:
            if len(drawn) + len(unit) / 2 <= wanted:
                drawn += unit
    spare = [unit for stratum in strata.values() for unit in stratum[1:]] or members[1:]
    return drawn or min(spare, key=len, default=[])
