"""A study file: read strictly, with each method's settings resolved into a column."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from epidg.core.errors import UserError
from epidg.core.files import FORMAT, Json, fingerprint
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, OwnCode
from epidg.core.project import DATASETS, Config, user_path
from epidg.core.settings import Document, Place, Refused, Settings, keyword
from epidg.core.wording import suggest
from epidg.data import catalog
from epidg.data.benchmarks import READERS
from epidg.data.dataset import Dataset
from epidg.data.own import OwnData, OwnSettings
from epidg.data.samples import name_key
from epidg.methods import METHODS, Method, MethodSettings
from epidg.networks import NETWORKS, NetworkSettings
from epidg.runs.extending import read_study
from epidg.runs.search import PARTS, Search, SearchSettings
from epidg.runs.study_settings import Overrides, StudySettings
from epidg.training.metrics import FURTHER
from epidg.training.settings import TrainSettings

BASELINE = "pretrained"
UNSEARCHED = (
    "untrained",
    "majority",
    "logistic",
    "boosting",
)  # they choose on validation themselves
MAX_RUNS = 20_000


@dataclass(frozen=True)
class MethodSpec:
    label: str  # its key under `methods:`
    method: str
    settings: MethodSettings
    network: NetworkSettings
    train: TrainSettings
    title: str
    own: type[Method] | None = None  # if the method is the project's
    search: Search | None = None

    @property
    def kind(self) -> type[Method]:
        return self.own or METHODS[self.method]

    @cached_property
    def network_key(self) -> str:
        return fingerprint(self.network.model_dump(mode="json"))

    def value(self, key: str) -> object:
        """Of a setting, named as a search names it."""
        part, _, name = key.rpartition(".")
        return getattr(self, part or "settings").model_dump(mode="json")[name]


class Study:
    def __init__(self, name: str, document: Document, code: OwnCode | None = None) -> None:
        self.name, self.document, self.code = name, document, code or OwnCode()
        written = str(document.content.get("format"))
        if written.isdecimal() and int(written) > FORMAT:  # first: its keys may be unknown here
            raise self.error(["format"], "this study is for a newer epidg. Upgrade epidg.")
        self.settings = document.parse(StudySettings, document.content)
        self.network = self._network({}, ())
        self.train = document.parse(TrainSettings, self.settings.train, ["train"])
        self.is_transfer = self.settings.protocol == "transfer"
        self.specs = [self._spec(*entry) for entry in self.settings.methods.items()]
        self.search: SearchSettings | None = self.settings.search
        if self.search is None and any(spec.search for spec in self.specs):
            self.search = SearchSettings()
        if self.is_transfer and all(spec.method != "untrained" for spec in self.specs):
            self.specs.insert(0, self._baseline())
        titles = Counter(spec.title for spec in self.specs)
        self.specs = [c if titles[c.title] == 1 else replace(c, title=c.label) for c in self.specs]
        self.by_label = {spec.label: spec for spec in self.specs}
        self.source = self._source()
        self._trials: dict[tuple[str, int], list[MethodSpec]] = {}

    @classmethod
    def named(cls, name: str) -> "Study":
        return cls(name, read_study(name))

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @cached_property
    def needs_metrics(self) -> set[str]:
        """What it shows of a score besides the accuracy. Older scores hold less."""
        shown = {self.settings.metric, *(table.metric for table in self.settings.tables.values())}
        counted = {"macro_f1"} if self.settings.figures.confusion else set()
        return {metric for metric in FURTHER if metric in shown} | counted

    def trials(self, spec: MethodSpec, seed: int) -> list[MethodSpec]:
        """The column with each trial's settings. Without a search, it is its own only trial."""
        if not spec.search:
            return [spec]
        if spec.search.budget * len(self.settings.seeds) > MAX_RUNS:  # before they are listed
            raise self.error(
                ["search"],
                f"{spec.search.budget:,} trials for each seed are over the limit of "
                f"{MAX_RUNS:,} runs. Set fewer `trials`.",
            )
        if (spec.label, seed) not in self._trials:
            trials = [self._trial(spec, values) for values in spec.search.values(seed)]
            self._trials[spec.label, seed] = trials
        return self._trials[spec.label, seed]

    def every_trial(self) -> list[MethodSpec]:
        seeds = self.settings.seeds if self.search else self.settings.seeds[:1]
        return [trial for c in self.specs for seed in seeds for trial in self.trials(c, seed)]

    def dataset(self, config: Config, entry: catalog.Entry | None = None) -> Dataset:
        if isinstance(self.source, OwnSettings):
            as_images = any(spec.network.needs_images for spec in self.specs)
            return OwnData(self.source, as_images, self._may_be_source)
        entry = entry or catalog.entry(self.source)
        if entry.reader not in READERS:
            hint = suggest(entry.reader, READERS)
            raise UserError(f"{DATASETS}: {self.source}: unknown reader '{entry.reader}'. {hint}")
        official_split = self.settings.split.use in ("auto", "official")
        return READERS[entry.reader](self.source, entry, config, official_split)

    def _may_be_source(self, domain: str) -> bool:
        sources, targets = self.settings.sources, self.settings.targets
        is_listed = name_key(domain) in map(name_key, sources or targets)
        return is_listed if sources else not is_listed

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

    def _spec(self, label: str, entry: Json) -> MethodSpec:
        place = ("methods", label)
        given = dict(entry)
        taken = {keyword(k): given.pop(k) for k in list(given) if keyword(k) in _ENTRY_KEYS}
        method = keyword(written := taken.get("method") or label)
        # The project's own comes first, so a stock method of a later release cannot replace it.
        own = self.code.find(METHODS_FOLDER, method, Method)
        if not (kind := own or METHODS.get(method)):
            hint = suggest(method, [*self.code.files(METHODS_FOLDER), *METHODS])
            tip = "" if "method" in taken else " If it is a column's label, add `method: NAME`."
            raise self.error(
                (*place, "method") if "method" in taken else place,
                f"unknown method '{written}'. {hint}{tip}",
            )
        if "title" in taken and "title" in kind.Settings.model_fields:  # the method's own
            given["title"] = taken.pop("title")
        self._refuse_unknown_keys(given, kind.Settings, place)
        changes = self.document.parse(Overrides, taken, place)
        recipe = _merged(_merged(self.settings.train, kind.recipe), changes.train)
        train = self.document.parse(TrainSettings, recipe, (*place, "train"), ["train"])
        network = self._network(changes.network, place)
        if kind.needs_rows and network.needs_images:
            network = network.model_copy(update={"frozen": True})  # the table's notes say so
        try:
            settings = self.document.parse(kind.Settings, given, place)
            settings = settings.for_run(train.steps).for_network(network)
        except Refused as refusal:
            raise self.error((*place, refusal.key), str(refusal)) from None
        title = (vars(kind).get("title") or method) if label == method else label
        title = changes.title or title
        if changes.search and method in UNSEARCHED:
            raise self.error((*place, "search"), f"{title} is not searched. List its values.")
        shared = self.settings.search or SearchSettings()
        space = shared.space | changes.search
        search = Search(space, shared.trials) if space and method not in UNSEARCHED else None
        return MethodSpec(label, method, settings, network, train, title, own, search)

    def _refuse_unknown_keys(self, given: Json, kind: type[Settings], place: Place) -> None:
        outer: dict[str, type[Settings]] = {"train": TrainSettings, "network": type(self.network)}
        for key in given:
            if keyword(key) not in kind.model_fields:
                home = [name for name, part in outer.items() if keyword(key) in part.model_fields]
                hint = suggest(keyword(key), [*kind.model_fields, *_ENTRY_KEYS])
                hint = f"Write `{home[0]}: {{{key}: ...}}`." if home else hint
                raise self.error((*place, key), f"unknown key. {hint}")

    def _trial(self, spec: MethodSpec, values: Json) -> MethodSpec:
        written = self.settings.methods[spec.label]
        entry = {keyword(key): value for key, value in written.items() if keyword(key) != "search"}
        for key, value in values.items():
            part, _, name = key.partition(".")
            if part in PARTS and name:
                before = entry.get(part) or {}
                before = {"name": before} if isinstance(before, str) else before
                entry[part] = _merged(before, {name: value})
            elif key in _ENTRY_KEYS:
                place = ("methods", spec.label, "search", key)
                raise self.error(place, "this cannot be searched. Name one setting, like train.lr.")
            else:
                entry[key] = value
        try:
            return replace(self._spec(spec.label, entry), search=spec.search, title=spec.title)
        except UserError as error:
            own = any(keyword(key) == "search" for key in written)
            tried = ", ".join(f"{key} {value}" for key, value in values.items())
            raise self.error(
                ("methods", spec.label, "search") if own else ("search",),
                f"the trial with {tried} is not valid. Change the search's values, or add "
                f"`integer: true` to a range of whole numbers.\n{error}",
            ) from None

    def _baseline(self) -> MethodSpec:
        """Training on the sources must beat the features that it started from."""
        if BASELINE in self.settings.methods:
            raise self.error(["methods", BASELINE], "this label is the baseline's. Choose another.")
        title = "No training" if self.network.weights == "none" else "Pretrained"
        settings = METHODS["untrained"].Settings()
        return MethodSpec(
            BASELINE, "untrained", settings, self.network, TrainSettings(steps=1), title
        )

    def _network(self, changes: Json, place: Place) -> NetworkSettings:
        shared, changes = _from_timm(self.settings.network), _from_timm(changes)
        merged = _merged(shared, changes)
        if _name(changes) and _name(changes) != _name(shared):
            merged = changes  # another network has other keys: nothing carries over
        name = _name(merged)
        own = self.code.find(NETWORKS_FOLDER, name, NetworkSettings)
        if not (kind := own or NETWORKS.get(name)):
            problem = f"unknown network '{name}'" if name else "`name` is required"
            inside = (*place, "network") if _name(changes) else ("network",)
            hint = suggest(name, [*self.code.files(NETWORKS_FOLDER), *NETWORKS])
            raise self.error(inside, f"{problem}. {hint} For one of timm's, write `timm/NAME`.")
        return self.document.parse(
            kind, _merged(merged, {"name": name}), (*place, "network"), ["network"]
        )


_ENTRY_KEYS = tuple(Overrides.model_fields)


def _name(network: Json) -> str:
    return next((keyword(value) for key, value in network.items() if keyword(key) == "name"), "")


def _from_timm(network: Json) -> Json:
    """`name: timm/<model>.<tag>` is short for `name: timm` with those weights."""
    name = next((str(value) for key, value in network.items() if keyword(key) == "name"), "")
    if not name.startswith("timm/"):
        return network
    named = {"name": "timm", "model": name.removeprefix("timm/")}
    return _merged({"weights": name}, _merged(network, named))


def _merged(shared: Json, changes: Json) -> Json:
    changed = {keyword(key) for key in changes}
    return {key: value for key, value in shared.items() if keyword(key) not in changed} | changes
