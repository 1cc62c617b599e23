"""Which trial of a search stands in the table. Nothing here reads a target's score."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from epidg import metrics
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.records.record_types import RunRecord, Score
from epidg.training.selection import score_of

Key = tuple[str, tuple[str, ...], int]  # a column's label, the sources and the seed


@dataclass(frozen=True)
class Outcome:
    evaluation: Evaluation
    score: Score | None
    failure: str  # why there is no score, if it was tried


@dataclass
class Choice:
    """One search: of one method, on one split, with one seed."""

    runs: dict[int, Run] = field(default_factory=dict)  # by trial
    scores: dict[int, float] = field(default_factory=dict)  # on the sources
    failed: set[int] = field(default_factory=set)

    @property
    def has_failed(self) -> bool:
        """Return True if every trial has failed."""
        return len(self.failed) == len(self.runs)

    @property
    def ranking(self) -> list[int]:
        """Best first, and the earlier of equals. Empty until every trial has ended."""
        if len(self.scores) + len(self.failed) < len(self.runs):
            return []
        metric = self.runs[0].spec.train.select_by
        return sorted(self.scores, key=lambda n: (-metrics.merit(self.scores[n], metric), n))


def key_of(evaluation: Evaluation) -> Key:
    return (
        evaluation.spec.label,
        evaluation.cv_fold_of or evaluation.run.sources,
        evaluation.run.seed,
    )


class Ablations:
    """Which of a plan's runs count, given what the searches that ablations follow have chosen.

    A plan lists an ablation once for each trial, because the choice is made after training.
    """

    def __init__(self, plan: Plan, searches: dict[Key, Choice]) -> None:
        self._searches = searches
        self.evaluations = list(filter(self._counts, plan.evaluations))
        unchosen = {e.run.id for e in plan.evaluations if e.spec.settings_from}
        unchosen -= {model.id for e in self.evaluations for model in e.models}
        unchosen -= {member.id for run in plan.runs.values() for member in run.members}
        self.runs = [run for run in plan.runs.values() if run.id not in unchosen]

    def is_undecided(self, evaluation: Evaluation) -> bool:
        """Return True for an ablation whose search has not chosen a trial."""
        return bool(evaluation.spec.settings_from) and not self.search_for(evaluation).ranking

    def search_for(self, evaluation: Evaluation) -> Choice:
        """Return the search that an ablation follows. It has the same sources and seed."""
        return self._searches[followed_key(evaluation)]

    def _counts(self, evaluation: Evaluation) -> bool:
        """Keep an ablation's chosen trial. Until there is one, its first trial holds the place."""
        if not evaluation.spec.settings_from:
            return True
        return evaluation.trial == next(iter(self.search_for(evaluation).ranking), 0)


def followed_key(ablation: Evaluation) -> Key:
    """Return the key of the search that an ablation takes its settings from."""
    return ablation.spec.settings_from, ablation.run.sources, ablation.run.seed


def choices(outcomes: Iterable[Outcome], runs: dict[str, RunRecord]) -> dict[Key, Choice]:
    """`runs` are the finished runs' records."""
    own: dict[tuple[Key, int], Outcome] = {}
    held_out: dict[tuple[Key, int], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        evaluation = outcome.evaluation
        if evaluation.cv_fold_of:
            held_out[key_of(evaluation), evaluation.trial].append(outcome)
        elif evaluation.spec.search:
            own.setdefault((key_of(evaluation), evaluation.trial), outcome)

    found: dict[Key, Choice] = defaultdict(Choice)
    for (key, trial), outcome in own.items():
        choice, run, others = found[key], outcome.evaluation.run, held_out[key, trial]
        choice.runs[trial], metric = run, run.spec.train.select_by
        if any(other.failure for other in others) or (run.id not in runs and outcome.failure):
            choice.failed.add(trial)
        elif run.id in runs and not others:
            choice.scores[trial] = score_of(runs[run.id]["selected"])
        elif run.id in runs and all(other.score for other in others):
            values = (metrics.value(other.score or {}, metric) or 0 for other in others)
            choice.scores[trial] = metrics.across_domains(values, metric)
    return dict(found)
