"""One method of a study, with all the settings of its runs."""

from dataclasses import dataclass, field
from functools import cached_property

from epidg.core.files import Json, fingerprint
from epidg.methods import ADAPTERS, METHODS, Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.settings import keyword
from epidg.study.search import PARTS, Search
from epidg.training.settings import TrainSettings

# The settings of `train` and of `network` that also affect a method that trains no network.
_TRAIN_KEYS = ("train.balance", "train.augment", "train.validate_augment", "train.select_by")
_INPUT_KEYS = (
    "image_size",
    "crop",
    "interpolation",
    "scaling",
    "words",
    "pixel_mean",
    "pixel_std",
)


@dataclass(frozen=True)
class MethodSpec:
    """One entry under `methods:`, with all the settings that its runs are trained with."""

    label: str  # its key under `methods:`
    method: str  # the method's name
    settings: MethodSettings
    network: NetworkSettings
    train: TrainSettings
    title: str
    own: type[Method] | None = None  # the method's class, if it is not a stock one
    search: Search | None = None
    entry: Json = field(default_factory=dict)  # as the study writes it
    member: "MethodSpec | None" = None  # the method whose trials it combines, if any
    settings_from: str = ""  # for an ablation, the label of the column whose search it follows

    @property
    def needs_search(self) -> bool:
        """Return True if the study's hyperparameter search should tune this method.

        It should not if the method has nothing to tune, tunes itself, or uses another's search.
        """
        has_nothing_to_tune = self.kind.is_untrained or self.kind.ignores_inputs
        follows_another_search = self.member or self.settings_from
        return not (has_nothing_to_tune or follows_another_search or self.kind.tunes_itself)

    @property
    def searches_its_own(self) -> bool:
        """Return True if its search has a setting that other methods do not share."""
        if not self.search:
            return False
        return any(key.partition(".")[0] not in PARTS for key in self.search.space)

    @property
    def trains_network(self) -> bool:
        """Return True if the method trains a network step by step, or combines runs that do."""
        return not self.kind.fits_once or bool(self.member)

    def is_affected_by(self, key: str) -> bool:
        """Return True if a setting, named as in a search, can change this method's model."""
        part, _, name = key.partition(".")
        if self.kind.is_untrained or self.kind.ignores_inputs:
            return False
        if self.trains_network or part not in PARTS:
            return True
        if part == "train":
            return key in _TRAIN_KEYS
        if self.network.frozen:
            return name not in ("top", "batch_norm")
        return name in ("name", "frozen", *_INPUT_KEYS)

    @property
    def kind(self) -> type[Method]:
        """Return the method's class."""
        return self.own or METHODS.get(self.method) or ADAPTERS[self.method]

    @cached_property
    def network_key(self) -> str:
        """Return a digest of the network's settings, which equal networks share."""
        return fingerprint(self.network.model_dump(mode="json"))

    def value(self, key: str) -> object:
        """Return the value of a setting that is named as in a search, like `train.lr`."""
        part, _, name = key.rpartition(".")
        if part in ("hparams", "params"):
            values = self.settings.model_dump()["all_hparams" if part == "hparams" else part]
            return next((v for known, v in values.items() if keyword(known) == name), "its default")
        return getattr(self, part or "settings").model_dump(mode="json")[name]
