"""A study file: read strictly, with each method's settings resolved into a column."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from epidg.data import catalog
from epidg.data.benchmarks import READERS
from epidg.data.dataset import Dataset
from epidg.data.own import OwnData, OwnSettings
from epidg.data.splits import SplitSettings
from epidg.errors import UserError, suggest
from epidg.files import Json
from epidg.methods import METHODS, MethodSettings
from epidg.networks import NETWORKS, NetworkSettings
from epidg.project import DATASETS, Config, study_file, user_path
from epidg.settings import Document, Names, Place, Refused, Settings, keyword
from epidg.training.settings import TrainSettings


def _as_mapping(methods: Any) -> Any:
    """`[agg, epi_fcr]` is short for `{agg: {}, epi_fcr: {}}`."""
    names = [methods] if isinstance(methods, str) else methods
    listed = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return dict.fromkeys(names) if listed else methods


Network = Annotated[Json, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)]


class StudySettings(Settings):
    title: str = ""
    note: str = ""
    dataset: Any
    protocol: Literal["leave_one_out", "fixed"] = "leave_one_out"
    sources: Names = Field([], min_length=1)
    targets: Names = Field([], min_length=1)
    split: SplitSettings = SplitSettings()
    network: Network
    train: Json
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([0], min_length=1)
    methods: Annotated[dict[str, Json | None], BeforeValidator(_as_mapping)] = Field(min_length=1)
    runs_per_job: int | None = Field(None, ge=1)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice, and would count twice. Keep one.")
        return seeds


@dataclass(frozen=True)
class Column:
    label: str  # its key under `methods:`
    method: str
    settings: MethodSettings
    network: NetworkSettings
    train: TrainSettings

    @property
    def title(self) -> str:
        return METHODS[self.method].title if self.label == self.method else self.label


class Study:
    def __init__(self, name: str, document: Document) -> None:
        self.name, self.document = name, document
        self.settings = document.parse(StudySettings, document.content)
        self.network = self._network({}, ())
        self.train = document.parse(TrainSettings, self.settings.train, ["train"])
        self.columns = [self._column(*entry) for entry in self.settings.methods.items()]
        self.source = self._source()

    @classmethod
    def named(cls, name: str) -> "Study":
        return cls(name, Document(study_file(name)))

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    def dataset(self, config: Config, entry: catalog.Entry | None = None) -> Dataset:
        if isinstance(self.source, OwnSettings):
            return OwnData(self.source)
        entry = entry or catalog.entry(self.source)
        if entry.reader not in READERS:
            hint = suggest(entry.reader, READERS)
            raise UserError(f"{DATASETS}: {self.source}: unknown reader '{entry.reader}'. {hint}")
        return READERS[entry.reader](
            self.source, entry, config, self.settings.split.use != "random"
        )

    def error(self, place: Place, message: str) -> UserError:
        return self.document.error(place, message)

    def _source(self) -> str | OwnSettings:
        given = self.settings.dataset
        if not isinstance(given, str):
            return self.document.parse(OwnSettings, given, ["dataset"])
        names = {keyword(name): name for name in catalog.names()}
        if keyword(given) in names:
            return names[keyword(given)]
        own = f"For your own data, write `dataset: {{path: {given}}}`."
        is_path = "/" in given or user_path(given).exists()
        raise self.error(
            ["dataset"], f"unknown dataset '{given}'. {own if is_path else suggest(given, names)}"
        )

    def _column(self, label: str, entry: Json | None) -> Column:
        place = ("methods", label)
        own = dict(entry or {})
        taken = {keyword(k): own.pop(k) for k in list(own) if keyword(k) in _ENTRY_KEYS}
        written = taken.get("method") or label
        if (method := keyword(written)) not in METHODS:
            tip = "" if "method" in taken else " If it is a column's label, add `method: NAME`."
            raise self.error(
                (*place, "method") if "method" in taken else place,
                f"unknown method '{written}'. {suggest(method, METHODS)}{tip}",
            )
        kind = METHODS[method].Settings
        for key in own:
            if keyword(key) not in kind.model_fields:
                outer: dict[str, type[Settings]] = {
                    "train": TrainSettings,
                    "network": type(self.network),
                }
                home = [name for name, part in outer.items() if keyword(key) in part.model_fields]
                hint = suggest(keyword(key), [*kind.model_fields, *_ENTRY_KEYS])
                hint = f"Write `{home[0]}: {{{key}: ...}}`." if home else hint
                raise self.error((*place, key), f"unknown key. {hint}")
        changes = self.document.parse(_Overrides, taken, place)
        train = self.document.parse(
            TrainSettings, _merged(self.settings.train, changes.train), (*place, "train"), ["train"]
        )
        try:
            settings = self.document.parse(kind, own, place).for_run(train.steps)
        except Refused as refusal:
            raise self.error((*place, refusal.key), str(refusal)) from None
        return Column(label, method, settings, self._network(changes.network, place), train)

    def _network(self, changes: Json, place: Place) -> NetworkSettings:
        shared = self.settings.network
        merged = _merged(shared, changes)
        if _name(changes) and _name(changes) != _name(shared):
            merged = changes  # another network has other keys: nothing carries over
        if (name := _name(merged)) not in NETWORKS:
            problem = f"unknown network '{name}'" if name else "`name` is required"
            inside = (*place, "network") if _name(changes) else ("network",)
            raise self.error(inside, f"{problem}. {suggest(name, NETWORKS)}")
        return self.document.parse(
            NETWORKS[name], _merged(merged, {"name": name}), (*place, "network"), ["network"]
        )


class _Overrides(Settings):
    method: str = ""
    train: Json = {}
    network: Network = {}


_ENTRY_KEYS = tuple(_Overrides.model_fields)


def _name(network: Json) -> str:
    return next((keyword(value) for key, value in network.items() if keyword(key) == "name"), "")


def _merged(shared: Json, changes: Json) -> Json:
    changed = {keyword(key) for key in changes}
    return {key: value for key, value in shared.items() if keyword(key) not in changed} | changes
