"""Which rows of a domain are for training, for validation and for testing."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from epidg import seeds
from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.input_schema import InputSchema
from epidg.data.samples import FEW_CATEGORIES, LEAST_CATEGORY_ROWS, category_code, name_key, natural
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.settings import Refused, Settings

MOST_CATEGORIES = 100  # A model knows at most this many categories of one column.

Manifest = dict[str, np.ndarray]  # a store's columns, such as `label`, `part` and `group`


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
        """Expand a single word, as in `split: random`, into the settings `{"use": "random"}`."""
        return {"use": text}

    @model_validator(mode="after")
    def _test_or_none(self) -> Self:
        """Refuse settings that ask for a `test` share and also say `use: no_test`."""
        if self.use == "no_test" and self.test:
            raise Refused("test", "`use: no_test` holds out no test part. Remove one of them.")
        return self

    def for_deployment(self) -> Self:
        """Return settings that train on the test parts too, as a model for deployment does."""
        return self.model_copy(update={"use": "no_test", "test": 0.0})

    @property
    def validates(self) -> bool:
        """Return True if a validation part is held out."""
        return self.use != "train_only"


@dataclass(frozen=True)
class Rows:
    """Some rows of a store, with their classes as numbers. A class unknown to the model is -1."""

    store: Store
    index: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        """Return the number of selected rows."""
        return len(self.index)

    def without(self, rows: np.ndarray) -> "Rows":
        """Return a copy without these rows of the store."""
        kept = ~np.isin(self.index, rows)
        return Rows(self.store, self.index[kept], self.labels[kept])


@dataclass(frozen=True)
class Split:
    """The sources' training and validation rows. Training gets only this, and never a target."""

    domains: list[str]
    train: list[Rows]
    validation: list[Rows]  # empty with `split: train_only`. A tiny source may have 0 rows here.
    classes: list[dict[str, str]]  # label -> spelling, in the order of the logits; one per head
    shape: Sequence[int] = ()  # of a sample, if the network is to see more than a stored row
    schema: InputSchema = field(default_factory=InputSchema)  # to read new data in the same way
    positive: int = 1  # the place of the positive class, if there are two

    def categories(self) -> dict[int, list[str]]:
        """Return the categories that the model will know, by the position of their column.

        They are those in the training rows. If a column has many, only the common ones and "" (a
        gap) are listed, so that the rare ones are treated as one.
        """
        counts_by_column: dict[int, Counter[str]] = defaultdict(Counter)
        for rows in self.train:
            for column, texts in rows.store.metadata.get("categories", {}).items():
                codes = Counter(rows.store.inputs[rows.index, int(column)].tolist())
                counts_by_column[int(column)] += Counter(
                    {text: codes[category_code(text)] for text in texts}
                )
        known = {}
        for column, counts in sorted(counts_by_column.items()):
            common = [
                text
                for text, rows in counts.most_common(MOST_CATEGORIES)
                if rows >= LEAST_CATEGORY_ROWS
            ]
            known[column] = sorted(counts if len(counts) <= FEW_CATEGORIES else ["", *common])
        return known


def split_sources(
    stores: list[Store],
    settings: SplitSettings,
    seed: int,
    shared_classes: bool = True,
    jointly: bool = False,
) -> Split:
    """Split each source domain into training and validation rows, and number the classes.

    Without `shared_classes`, each source gets its own list of classes. With `jointly`, a group that
    is in several sources gets the same part in all of them.
    """
    manifests = {store.domain: store.manifest for store in stores}
    if jointly:
        parts_by_source = joint_parts(manifests, settings, seed)
    else:
        parts_by_source = {d: parts_of(d, manifests[d], settings, seed) for d in manifests}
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
        parts = parts_by_source[store.domain]
        train.append(select(store, need(store.domain, parts, "train"), list(classes)))
        if settings.validates:
            validation.append(select(store, np.flatnonzero(parts == "val"), list(classes)))
    if settings.validates and not any(validation):
        need(stores[-1].domain, parts, "val")
    return Split([store.domain for store in stores], train, validation, heads)


def target_rows(store: Store, settings: SplitSettings, seed: int, classes: list[str]) -> Rows:
    """Return the rows on which a target is scored: its test part, or all if it has none."""
    test = parts_of(store.domain, store.manifest, settings, seed) == "test"
    return select(store, np.flatnonzero(test) if test.any() else np.arange(len(store)), classes)


def classes_of(stores: list[Store]) -> dict[str, str]:
    """Return all the stores' labels in sorted order, each with its spelling in the data."""
    spellings: dict[str, str] = {}
    for store in stores:
        spellings = store.spellings | spellings
    return {label: spellings[label] for label in sorted(spellings, key=natural)}


def select(store: Store, index: np.ndarray, classes: list[str]) -> Rows:
    """Return the store's rows at `index`, with each label as its position in `classes` or -1."""
    number = {label: i for i, label in enumerate(classes)}
    labels = [number.get(label, -1) for label in store.manifest["label"][index]]
    return Rows(store, index, np.array(labels, dtype=np.int64))


def need(domain: str, parts: np.ndarray, part: str) -> np.ndarray:
    """Return the positions of the rows in this part, or raise a UserError if there are none."""
    index = np.flatnonzero(parts == part)
    if not len(index):
        raise UserError(
            f"Domain '{domain}' has no samples for its `{part}` part: it has too few samples or "
            "groups, or only other parts. Add some, or leave it out of the study's `sources`."
        )
    return index


def parts_of(domain: str, manifest: Manifest, settings: SplitSettings, seed: int) -> np.ndarray:
    """Return the part of each of a domain's rows: `train`, `val` or `test`.

    The parts that the data gives are used as `settings.use` says, and missing ones are drawn.
    """
    parts = _before_validation(domain, manifest, settings, seed)
    if settings.validates and not (parts == "val").any():
        pool = np.flatnonzero(parts == "train")
        parts[_drawn(domain, manifest, pool, "val", settings.validation, seed)] = "val"
    return parts


def joint_parts(
    manifests: dict[str, Manifest], settings: SplitSettings, seed: int
) -> dict[str, np.ndarray]:
    """Return the part of each row of each source, with no group in both `train` and `val`.

    Sources that come with a validation part keep it. The others follow them, and draw in turn from
    the groups that have no part yet. Where two given splits disagree about a group, its validation
    rows get the part `unused`.
    """
    parts = {
        d: _before_validation(d, manifest, settings, seed) for d, manifest in manifests.items()
    }
    groups = {domain: manifest["group"] for domain, manifest in manifests.items()}
    given = [domain for domain in parts if (parts[domain] == "val").any()]
    # The smallest source draws first, because it can least spare its groups.
    to_draw = sorted((d for d in parts if d not in given), key=lambda d: len(set(groups[d])))

    def groups_in(part: str, domains: list[str]) -> set[str]:
        """Return the groups that have rows in this part of any of these domains."""
        return {group for d in domains for group in groups[d][parts[d] == part]} - {""}

    def rows_of(domain: str, part: str, wanted: set[str]) -> np.ndarray:
        """Flag a domain's rows that are in this part and in one of the `wanted` groups."""
        is_wanted = np.array([group in wanted for group in groups[domain]])
        return np.asarray((parts[domain] == part) & is_wanted)

    trained = groups_in("train", given)
    validated = groups_in("val", given) - trained
    for domain in to_draw:
        parts[domain][rows_of(domain, "train", validated)] = "val"
        pool = np.flatnonzero((parts[domain] == "train") & ~rows_of(domain, "train", trained))
        drawn = _drawn(domain, manifests[domain], pool, "val", settings.validation, seed)
        parts[domain][drawn] = "val"
        if not (parts[domain] == "train").any():  # all its groups are validated on elsewhere
            taken_back = set(groups[domain][parts[domain] == "val"][:1])
            for other in to_draw:
                parts[other][rows_of(other, "val", taken_back)] = "train"
        trained |= groups_in("train", [domain])
        validated = (validated | groups_in("val", [domain])) - trained
    for domain in given:
        parts[domain][rows_of(domain, "val", trained)] = "unused"
    if not any((source_parts == "val").any() for source_parts in parts.values()):
        raise UserError(
            f"Nothing is left to validate on in {join_truncated(parts)}, because each group is "
            "trained on in one of them. If the data's own split does that, set `split: random`. If "
            "each domain numbers its own groups, set `groups_span_domains: false` under `dataset:`."
        )
    return parts


def _before_validation(
    domain: str, manifest: Manifest, settings: SplitSettings, seed: int
) -> np.ndarray:
    """Return `train`, `val` or `test` for each row, before any validation rows are drawn.

    The data's own split is used as far as `settings.use` says, and all other rows are `train`. A
    test part is drawn if the settings ask for one and there is none.
    """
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
    if settings.test and not (parts == "test").any():
        pool = np.flatnonzero(parts == "train")
        parts[_drawn(domain, manifest, pool, "test", settings.test, seed)] = "test"
    return parts


def _drawn(
    domain: str, manifest: Manifest, pool: np.ndarray, part: str, share: float, seed: int
) -> np.ndarray:
    """Draw about `share` of each class from the rows in `pool`, and return the drawn rows.

    A group is drawn whole or not at all, and a class is never drawn completely. `part` is the name
    of the part that the rows are drawn for.
    """
    labels, groups = manifest["label"][pool], manifest["group"][pool]
    random = seeds.generator(seed, "split", name_key(domain), part)
    # A unit is what is drawn together: a group's rows, or one row that has no group.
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
    if not drawn:  # the share is less than one group, so take the smallest that can be spared
        spare = [unit for stratum in strata.values() for unit in stratum[1:]] or members[1:]
        drawn = min(spare, key=len, default=[])
    return pool[drawn]
