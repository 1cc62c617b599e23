"""What a plan is made of: runs, their evaluations, and the data that they read."""

from dataclasses import dataclass
from pathlib import Path

from epidg.study.specs import MethodSpec


@dataclass(frozen=True)
class Run:
    """One method, trained on one set of sources with one seed."""

    id: str  # `<method>/<sources>/seed<k>-<fingerprint>`
    spec: MethodSpec
    sources: tuple[str, ...]
    seed: int
    members: tuple["Run", ...] = ()  # the runs that it is built from, as in weight averaging

    @property
    def codebooks_key(self) -> tuple[object, ...]:
        """Return the sources, seed and number of words, which decide a video run's codebooks.

        Runs with equal keys can share their bag-of-words codebooks, which are then fitted once.
        """
        return self.sources, self.seed, self.spec.network.words


@dataclass(frozen=True)
class Evaluation:
    """One run, scored by one scorer. Methods with equal settings share the run and the score."""

    name: str  # the name of its record's file, which ends in a fingerprint
    run: Run
    spec: MethodSpec
    target: str  # the domain that is scored, or "" if the scorer uses only the sources
    scorer: str  # a key of `Study.scorers`
    reads: tuple[str, ...]  # the domains whose data it needs
    partner: Run | None = None  # a second run whose model it needs
    trial: int = 0  # the number of the run's trial, if the method is searched
    # Set if the scored domain is a source that was left out to rank the trials of a search.
    # It holds all the sources of that search.
    cv_fold_of: tuple[str, ...] = ()

    @property
    def models(self) -> list[Run]:
        """Return the runs whose trained models this evaluation needs."""
        return [self.run, self.partner] if self.partner else [self.run]


@dataclass(frozen=True)
class Input:
    """One domain's data, in the form in which one network reads it."""

    domain: str
    network_key: str
    data_seed: int  # 0, unless the dataset is generated anew for each seed
    prepared: Path  # the store of the decoded samples
    store: Path  # what training and scoring read: `prepared`, or a frozen network's features

    @property
    def needs_preparing(self) -> bool:
        """Return True if neither the decoded samples nor their features are on disk."""
        return not (self.store.exists() or self.prepared.exists())
