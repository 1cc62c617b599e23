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

    def error(self, place: Place, message: str) -> UserError:
        """Return an error that names the study's file and the line of the key at `place`."""


@dataclass(frozen=True)
class TableColumn:
    """One column of a study's tables: a method, and the scorer of its runs."""

    key: str
    title: str
    spec: MethodSpec
    scorer: str
    oracle: bool = False  # whether its trial is chosen by the target's score, as an upper bound


class Protocol(ABC):
    """How a study divides its domains into sources and targets, and how it scores them."""

    shares_classes = True  # if not, each source has a head and each target has a linear SVM
    has_target = True  # if not, a model is scored on the validation parts of its sources
    one_source_at_a_time = False
    shows_sizes = False  # whether every table shows each target's number of samples

    def __init__(self, study: StudyParts) -> None:
        """Bind the protocol to the study whose `sources`, `targets` and methods it reads."""
        self.study = study

    @abstractmethod
    def splits(self, domains: list[str]) -> Splits:
        """Map each set of sources to its targets. Raise UserError if the study's do not fit."""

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
        """Return the domains that the study lists as `sources` and as `targets`, if any.

        Raise UserError if a target is needed and the data has only one domain.
        """
        if len(domains) < 2 and self.has_target:
            raise self.study.error(
                ["dataset"],
                f"it has one domain, '{domains[0]}', and a study needs two or more. If the domains "
                "are inside that folder, add it to the path. A table needs a `domain` column.",
            )
        return _named(self.study, "sources", domains), _named(self.study, "targets", domains)


class LeaveOneOut(Protocol):
    """Each domain is the target in turn, and the others are its sources."""

    def splits(self, domains: list[str]) -> Splits:
        """Map each set of sources to the target that it leaves out."""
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
        """Return words for a caption, like `leaving one domain out`."""
        if len(splits) == 1:
            return super().describe(splits)
        sources = self.study.settings.sources
        only = f" and training only on {', '.join(sources)}" if sources else ""
        return f"leaving one domain out{only}"


class KFold(Protocol):
    """The domains are divided into folds, and each fold is held out in turn."""

    shows_sizes = True

    def splits(self, domains: list[str]) -> Splits:
        """Map each fold's sources to its targets. A fold takes every k-th target."""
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
        """Return words for a caption that give the number of folds."""
        return f"the domains are dealt into {len(splits)} folds, which are held out in turn"


class SingleSource(Protocol):
    """A model is trained on each domain alone, and scored on the others."""

    one_source_at_a_time = True

    def splits(self, domains: list[str]) -> Splits:
        """Map each single source to all the other targets."""
        sources, targets = (named or domains for named in self._sources_and_targets(domains))
        splits: Splits = {}
        for source in sources:
            if others := [domain for domain in targets if domain != source]:
                splits[source,] = others
        if not splits:
            raise self.study.error(["targets"], "the only target is the only source. Name another.")
        return splits

    def describe(self, splits: Splits) -> str:
        """Return words for a caption, like `training on one domain at a time`."""
        return "training on one domain at a time" if len(splits) > 1 else super().describe(splits)


class Fixed(Protocol):
    """One model is trained on the listed sources, and scored on the other domains."""

    def splits(self, domains: list[str]) -> Splits:
        """Return the one split: the study's `sources`, and its `targets` or else all the rest."""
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
        """Return one fixed split, or if nothing is trained, a split for each target alone."""
        if self._trains:
            return super().splits(domains)
        # A run needs data to take its shape from, and learns nothing from it.
        return {(target,): [target] for target in _named(self.study, "targets", domains) or domains}

    def describe(self, splits: Splits) -> str:
        """Return words for a caption that name the sources, or say that nothing is trained."""
        return (
            f"{super().describe(splits)} with a head for each"
            if self._trains
            else "nothing is trained"
        )

    @property
    def _trains(self) -> bool:
        """Return True if the study names sources, or has a method besides the untrained one."""
        study = self.study
        return bool(study.settings.sources) or any(not s.kind.is_untrained for s in study.specs)

    def scorers(self) -> dict[str, Scorer]:
        """Return a linear SVM for each kind of features that it can be fitted to."""
        settings = self.study.settings.probe
        return {f"svm_{use}": probe.Probe(settings, use) for use in probe.FEATURES}

    def _columns_of(self, spec: MethodSpec, kind: SampleKind) -> list[TableColumn]:
        """Return a method's table columns in a transfer study: one for each kind of features.

        The trained network's features may be used alone, concatenated with the untrained network's,
        or averaged with them. The untrained baseline has one column.
        """
        if spec.kind.is_untrained:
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
        """Return the one split, whose sources are also the domains that are scored."""
        if self.study.settings.targets:
            raise self.study.error(["targets"], "`protocol: deploy` has no target. Remove it.")
        sources = self._sources_and_targets(domains)[0] or domains
        return {tuple(sources): sources}

    def describe(self, splits: Splits) -> str:
        """Return words for a caption that name the sources."""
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
    """Return the targets that match any of the patterns, like `*_noise_1`, whatever the case."""
    return [t for t in targets if any(t == p or fnmatch(t.lower(), p.lower()) for p in patterns)]


def _named(study: StudyParts, key: str, domains: list[str]) -> list[str]:
    """Return the domains that the study lists under `key`, which is `sources` or `targets`.

    They come in the dataset's order, so that reordering the list changes no run. Raise UserError
    for an unknown name.
    """
    known = {name_key(domain): domain for domain in domains}
    written: list[str] = getattr(study.settings, key)
    # `7` and `007` name the same domain, unless the data has both.
    by_number = {label_text(domain): name_key(domain) for domain in domains}
    wanted = set()
    for name in written:
        match = name_key(name) if name_key(name) in known else by_number.get(label_text(name))
        if not match:
            raise study.error([key], f"there is no domain '{name}'. {suggest(name, domains)}")
        wanted.add(match)
    return [domain for domain in domains if name_key(domain) in wanted]
