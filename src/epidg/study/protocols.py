"""The protocols. Each says which domains are trained on, which are scored, and how."""

import typing
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from fnmatch import fnmatch

from epidg.core.wording import join_truncated, suggest
from epidg.data.kinds import SampleKind
from epidg.data.readers.table import label_text
from epidg.data.samples import name_key
from epidg.errors import UserError
from epidg.evaluation import probe
from epidg.evaluation.accuracy import Accuracy, ValidationAccuracy
from epidg.evaluation.scorer import Scorer
from epidg.settings import Place
from epidg.study.keys import StudySettings
from epidg.study.search import SearchSettings
from epidg.study.specs import MethodSpec

Splits = dict[tuple[str, ...], list[str]]  # sources -> targets


class StudyParts(typing.Protocol):
    """The parts of a study that a protocol reads."""

    settings: StudySettings
    specs: list[MethodSpec]
    search: SearchSettings | None

    def error(self, place: Place, message: str) -> UserError: ...


@dataclass(frozen=True)
class TableColumn:
    """A method, and the way in which its runs are scored."""

    key: str
    title: str
    spec: MethodSpec
    scorer: str
    oracle: bool = False  # its trials are chosen on the target


class Protocol(ABC):
    shares_classes = True  # if not, each source has a head and each target has a linear SVM
    has_target = True  # if not, a model is scored on the validation parts of its sources
    one_source_at_a_time = False
    shows_sizes = False  # of the targets, in every table

    def __init__(self, study: StudyParts) -> None:
        self.study = study

    @abstractmethod
    def splits(self, domains: list[str]) -> Splits:
        """Return the targets of each set of sources."""

    def describe(self, splits: Splits) -> str:
        """Return a few words on the splits, for a caption."""
        return f"trained on {', '.join(next(iter(splits)))}"

    def columns(self, kind: SampleKind) -> list[TableColumn]:
        """Return the columns of the study's tables. An oracle's come after the others."""
        columns = [column for spec in self.study.specs for column in self._columns_of(spec, kind)]
        oracles = self.study.search.oracle if self.study.search else []
        return columns + [
            replace(
                column, key=f"{column.key}/oracle", title=f"{column.title} (oracle)", oracle=True
            )
            for column in columns
            if column.spec.label in oracles
        ]

    def scorers(self) -> dict[str, Scorer]:
        """Return the scorers that the tables' columns use, by their names in the records."""
        return {"accuracy": Accuracy()}

    def _columns_of(self, spec: MethodSpec, kind: SampleKind) -> list[TableColumn]:
        """Return the columns that one method has in the tables. Most protocols give it one."""
        [scorer] = self.scorers()
        return [TableColumn(spec.label, spec.title, spec, scorer)]

    def _sources_and_targets(self, domains: list[str]) -> tuple[list[str], list[str]]:
        """Return those that the study names. Either list may be empty."""
        if len(domains) < 2 and self.has_target:
            raise self.study.error(
                ["dataset"],
                f"it has one domain, '{domains[0]}', and a study needs two or more. If the domains "
                "are inside that folder, add it to the path. A table needs a `domain` column.",
            )
        return _named(self.study, "sources", domains), _named(self.study, "targets", domains)


class LeaveOneOut(Protocol):
    def splits(self, domains: list[str]) -> Splits:
        sources, targets = self._sources_and_targets(domains)
        splits: Splits = {}
        for target in targets or domains:
            if rest := tuple(domain for domain in sources or domains if domain != target):
                splits.setdefault(rest, []).append(target)
            elif targets:
                raise self.study.error(
                    ["sources"], f"leaving out '{target}' leaves no source. Add one."
                )
        return splits

    def describe(self, splits: Splits) -> str:
        if len(splits) == 1:
            return super().describe(splits)
        sources = self.study.settings.sources
        only = f" and training only on {', '.join(sources)}" if sources else ""
        return f"leaving one domain out{only}"


class KFold(Protocol):
    """The targets are dealt to the folds like cards, in the order of their names."""

    shows_sizes = True

    def splits(self, domains: list[str]) -> Splits:
        sources, targets = (named or domains for named in self._sources_and_targets(domains))
        folds = self.study.settings.folds
        if folds > len(targets):
            raise self.study.error(
                ["folds"],
                f"{folds} folds need as many targets, and there are {len(targets)}. Lower it.",
            )
        splits: Splits = {}
        for held_out in (targets[fold::folds] for fold in range(folds)):
            if not (rest := tuple(domain for domain in sources if domain not in held_out)):
                raise self.study.error(["sources"], "one fold holds all the sources. Add one.")
            splits.setdefault(rest, []).extend(held_out)
        return splits

    def describe(self, splits: Splits) -> str:
        return f"the domains are dealt into {len(splits)} folds, which are held out in turn"


class SingleSource(Protocol):
    one_source_at_a_time = True

    def splits(self, domains: list[str]) -> Splits:
        sources, targets = (named or domains for named in self._sources_and_targets(domains))
        splits: Splits = {}
        for source in sources:
            if others := [domain for domain in targets if domain != source]:
                splits[source,] = others
        if not splits:
            raise self.study.error(["targets"], "the only target is the only source. Name another.")
        return splits

    def describe(self, splits: Splits) -> str:
        return "training on one domain at a time" if len(splits) > 1 else super().describe(splits)


class Fixed(Protocol):
    def splits(self, domains: list[str]) -> Splits:
        study, (sources, targets) = self.study, self._sources_and_targets(domains)
        if not sources:
            raise study.error(
                ["protocol"],
                f"this protocol needs `sources: [...]`, from {join_truncated(domains, 10)}.",
            )
        if seen := [target for target in targets if target in sources]:
            raise study.error(
                ["targets"], f"'{seen[0]}' is a source too, but a target must be unseen. Remove it."
            )
        if len(sources) == len(domains):
            raise study.error(["sources"], "no domain is left to be scored. Remove one.")
        return {tuple(sources): targets or [domain for domain in domains if domain not in sources]}


class Transfer(Fixed):
    """The Episodic paper's heterogeneous DG, in which every domain has classes of its own."""

    shares_classes = False

    def splits(self, domains: list[str]) -> Splits:
        if self._trains:
            return super().splits(domains)
        # A run needs data to take its shape from, and learns nothing from it.
        return {(target,): [target] for target in _named(self.study, "targets", domains) or domains}

    def describe(self, splits: Splits) -> str:
        return (
            f"{super().describe(splits)} with a head for each"
            if self._trains
            else "nothing is trained"
        )

    @property
    def _trains(self) -> bool:
        study = self.study
        return bool(study.settings.sources) or any(s.method != "untrained" for s in study.specs)

    def scorers(self) -> dict[str, Scorer]:
        """Return a linear SVM for each kind of features that it can be fitted to."""
        settings = self.study.settings.probe
        return {f"svm_{use}": probe.Probe(settings, use) for use in probe.FEATURES}

    def _columns_of(self, spec: MethodSpec, kind: SampleKind) -> list[TableColumn]:
        """Return a column for each way of joining a method's features with the original ones."""
        if spec.method == "untrained":
            return [TableColumn(spec.label, spec.title, spec, "svm_original")]
        usual = ("concat", "alone" if spec.network.sees_rows(kind) else "mean")
        return [
            TableColumn(f"{spec.label}/{how}", f"{spec.title} {how}", spec, f"svm_{how}")
            for how in self.study.settings.probe.features or usual
        ]


class Deploy(Protocol):
    """Train one model on all sources, for use on new data. No domain is held out."""

    has_target = False

    def scorers(self) -> dict[str, Scorer]:
        """Return the scorer of the sources' validation parts, since there is no target."""
        return {"validation": ValidationAccuracy()}

    def splits(self, domains: list[str]) -> Splits:
        if self.study.settings.targets:
            raise self.study.error(["targets"], "`protocol: deploy` has no target. Remove it.")
        sources = self._sources_and_targets(domains)[0] or domains
        return {tuple(sources): sources}

    def describe(self, splits: Splits) -> str:
        return f"trained for deployment on {join_truncated(next(iter(splits)), 20)}"


PROTOCOLS: dict[str, type[Protocol]] = {
    "leave_one_out": LeaveOneOut,
    "k_fold": KFold,
    "single_source": SingleSource,
    "fixed": Fixed,
    "transfer": Transfer,
    "deploy": Deploy,
}


def grouped(targets: list[str], patterns: list[str]) -> list[str]:
    """Return the targets in one of a table's `groups`."""
    return [t for t in targets if any(t == p or fnmatch(t.lower(), p.lower()) for p in patterns)]


def _named(study: StudyParts, key: str, domains: list[str]) -> list[str]:
    """Return them in the dataset's order, so that reordering the list changes no run."""
    known = {name_key(domain): domain for domain in domains}
    written: list[str] = getattr(study.settings, key)
    # `7` and `007` find each other, unless the data has both.
    by_number = {label_text(domain): name_key(domain) for domain in domains}
    wanted = set()
    for name in written:
        if not (
            found := name_key(name) if name_key(name) in known else by_number.get(label_text(name))
        ):
            raise study.error([key], f"there is no domain '{name}'. {suggest(name, domains)}")
        wanted.add(found)
    return [domain for domain in domains if name_key(domain) in wanted]
