"""A study file, read and checked, with the full settings of each of its methods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from epidg.core.files import FORMAT, Json, fingerprint, read_json
from epidg.core.own_code import OwnCode
from epidg.core.wording import suggest
from epidg.data.benchmarks import READERS, catalog
from epidg.data.dataset import Dataset
from epidg.data.own import OwnData, OwnSettings, Sources
from epidg.errors import UserError
from epidg.evaluation.accuracy import HeldOutAccuracy
from epidg.evaluation.scorer import Analysis, Scorer
from epidg.methods import METHODS
from epidg.project import DATASETS, RESULTS, Config, user_path
from epidg.settings import COMMAND_LINE, Document, Place, keyword
from epidg.study.extending import bases_of, read_study, with_changes
from epidg.study.keys import StudySettings
from epidg.study.protocols import PROTOCOLS
from epidg.study.search import SearchSettings
from epidg.study.spec_reader import SpecReader
from epidg.study.specs import MethodSpec
from epidg.training.settings import TrainSettings

BASELINE = "pretrained"  # the label of the untrained network in a transfer study
MAX_RUNS = 20_000


class Study:
    """What a user asks for: the data, the protocol and the methods. It reads no data itself."""

    def __init__(self, name: str, document: Document, code: OwnCode | None = None) -> None:
        """Parse a study's YAML document. `code` finds the user's own methods and networks."""
        self.name, self.document, self.code = name, document, code or OwnCode()
        document.context["code"] = self.code
        written = str(document.content.get("format"))
        if written.isdecimal() and int(written) > FORMAT:  # first, as its keys may be unknown
            raise self.error(["format"], "this study is for a newer epidg. Upgrade epidg.")
        self.settings = document.parse(StudySettings, document.content)
        self._reader = SpecReader(document, self.settings, self.code)
        self.network = self._reader.network
        self.train = document.parse(TrainSettings, self.settings.train, ["train"])
        self.protocol = PROTOCOLS[self.settings.protocol](self)
        self.specs = [self._reader.spec(*entry) for entry in self.settings.methods.items()]
        self.search: SearchSettings | None = self.settings.search
        if self.search is None and any(spec.search for spec in self.specs):
            self.search = SearchSettings()
        has_baseline = any(spec.kind.is_untrained for spec in self.specs)
        if not (self.protocol.shares_classes or has_baseline):
            self.specs.insert(0, self._baseline())
        titles = Counter(spec.title for spec in self.specs)
        self.specs = [c if titles[c.title] == 1 else replace(c, title=c.label) for c in self.specs]
        self.by_label = {spec.label: spec for spec in self.specs}
        self.source = self._source()
        figures = self.settings.figures.requested()
        self.analyses = {name: f for name, f in figures.items() if isinstance(f, Analysis)}
        self.scorers: dict[str, Scorer] = {
            **self.protocol.scorers(),
            "held_out": HeldOutAccuracy(),
            **self.analyses,
        }
        self._trials: dict[tuple[int, int], list[MethodSpec]] = {}

    @classmethod
    def named(cls, name: str, config: Config, changes: Sequence[str] = ()) -> "Study":
        """Read a study as every command does: its file, the config's `set`, and then `changes`.

        `changes` are those of `--set`, like `train.lr=1e-3`.
        """
        return cls(name, with_changes(read_study(name), [*config.set.get(name, ()), *changes]))

    @property
    def file(self) -> Path:
        """Return the path of the study's YAML file, also if `--set` has changed the study."""
        files = [self.document.path, *(Path(file) for file, _ in bases_of(self.document))]
        return next(file for file in files if file != COMMAND_LINE)

    @property
    def title(self) -> str:
        """Return the study's `title`, or its name if it has none."""
        return self.settings.title or self.name

    @property
    def leaves_sources_out(self) -> bool:
        """Return True if the search ranks its trials by leaving out each source in turn."""
        return self.search is not None and self.search.select != "validation"

    def trials(self, spec: MethodSpec, seed: int) -> list[MethodSpec]:
        """Return a copy of `spec` for each trial of its search, or `[spec]` if it has none.

        An ablation has one for each trial of the method that it follows, but only one is trained.
        """
        if not (spec.search or spec.settings_from):
            return [spec]
        if (id(spec), seed) not in self._trials:
            searched = self.by_label[spec.settings_from] if spec.settings_from else spec
            trials = []
            for values in self._trial_values(searched, seed):
                if spec.settings_from:
                    trials.append(self._reader.ablation_trial(spec, searched, values))
                else:
                    trials.append(self._reader.trial(spec, values))
            self._trials[id(spec), seed] = trials
        return self._trials[id(spec), seed]

    def _trial_values(self, spec: MethodSpec, seed: int) -> list[Json]:
        """Return the searched settings' values in each trial of a column's search."""
        assert spec.search
        if spec.search.budget * len(self.settings.seeds) > MAX_RUNS:  # before they are listed
            raise self.error(
                ["search"],
                f"{spec.search.budget:,} trials for each seed are over the limit of "
                f"{MAX_RUNS:,} runs. Set fewer `trials`.",
            )
        return spec.search.values(seed, lambda at: _settings_key(self._reader.trial(spec, at)))

    def every_trial(self) -> list[MethodSpec]:
        """Return the settings of every trial of every method.

        A method like DiWA averages the models of another method, whose trials are included too.
        """
        seeds = self.settings.seeds if self.search else self.settings.seeds[:1]
        specs = self.specs + [spec.member for spec in self.specs if spec.member]
        return [trial for c in specs for seed in seeds for trial in self.trials(c, seed)]

    def dataset(self, config: Config, entry: catalog.Entry | None = None) -> Dataset:
        """Return the study's dataset. For a benchmark, `entry` replaces its catalog entry."""
        if isinstance(self.source, OwnSettings):
            as_images = any(spec.network.needs_images for spec in self.specs)
            sources = Sources(tuple(self.settings.sources), tuple(self.settings.targets))
            # A study with stored runs keeps the way in which its digests were computed.
            file = RESULTS / self.name / "data.json"
            hashes_rows = file.exists() and read_json(file)["data"].get("hashes_rows", True)
            return OwnData(self.source, as_images, sources, hashes_rows)
        entry = entry or catalog.entry(self.source)
        if entry.reader not in READERS:
            hint = suggest(entry.reader, READERS)
            raise UserError(f"{DATASETS}: {self.source}: unknown reader '{entry.reader}'. {hint}")
        official_split = self.settings.split.use in ("auto", "official", "no_test")
        return READERS[entry.reader](self.source, entry, config, official_split)

    def error(self, place: Place, message: str) -> UserError:
        """Return an error that names the study's file and the line of the key at `place`."""
        return self.document.error(place, message)

    def method_labelled(self, label: str, place: Place) -> MethodSpec:
        """Return the method with this label, or raise UserError for the key at `place`."""
        if label not in self.by_label:
            raise self.error(place, f"`methods` has no '{label}'. {suggest(label, self.by_label)}")
        return self.by_label[label]

    def _source(self) -> str | OwnSettings:
        """Parse `dataset:` into a benchmark's name, or into the settings of the user's own data."""
        given = self.settings.dataset
        if not isinstance(given, str):
            return self.document.parse(OwnSettings, given, ["dataset"])
        names = {keyword(name): name for name in catalog.names()}
        if keyword(given) in names:
            return names[keyword(given)]
        advice = f"For your own data, write `dataset: {{path: {given}}}`."
        is_path = "/" in given or user_path(given).exists()
        raise self.error(
            ["dataset"],
            f"unknown dataset '{given}'. {advice if is_path else suggest(given, names)}",
        )

    def _baseline(self) -> MethodSpec:
        """Return the untrained network as a method, which a transfer study compares with."""
        if BASELINE in self.settings.methods:
            raise self.error(["methods", BASELINE], "this label is the baseline's. Choose another.")
        title = "No training" if self.network.weights == "none" else "Pretrained"
        settings = METHODS["untrained"].Settings()
        return MethodSpec(
            BASELINE, "untrained", settings, self.network, TrainSettings(steps=1), title
        )


def _settings_key(trial: MethodSpec) -> str:
    """Return a digest that is equal for trials with equal settings, however they are written."""
    return fingerprint([trial.settings.changed(), trial.network.changed(), trial.train.identity()])
