"""Choose the trial of a search that the table shows. Nothing here reads a target's score."""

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
    """A planned evaluation, with its score or the reason why it failed."""

    evaluation: Evaluation
    score: Score | None
    failure: str  # why there is no score, if it was tried


@dataclass
class Choice:
    """The trials of one search, which is for one method, one split and one seed."""

    runs: dict[int, Run] = field(default_factory=dict)  # by trial
    scores: dict[int, float] = field(default_factory=dict)  # on the sources
    failed: set[int] = field(default_factory=set)

    @property
    def has_failed(self) -> bool:
        """Return True if every trial has failed."""
        return len(self.failed) == len(self.runs)

    @property
    def ranking(self) -> list[int]:
        """Return the trials from best to worst, or an empty list until all of them have ended.

        Failed trials are left out. Of two equal trials, the earlier comes first.
        """
        if len(self.scores) + len(self.failed) < len(self.runs):
            return []
        metric = self.runs[0].spec.train.select_by
        return sorted(self.scores, key=lambda n: (-metrics.merit(self.scores[n], metric), n))


def key_of(evaluation: Evaluation) -> Key:
    """Return the label, sources and seed that identify the search an evaluation belongs to."""
    return (
        evaluation.spec.label,
        evaluation.cv_fold_of or evaluation.run.sources,
        evaluation.run.seed,
    )


class Ablations:
    """Tells which of a plan's runs and evaluations count, given what the searches have chosen.

    A plan lists an ablation once for each trial of the search that it follows, because the choice
    is made after training. Only the chosen trial counts.
    """

    def __init__(self, plan: Plan, searches: dict[Key, Choice]) -> None:
        """Set `evaluations` and `runs` to the plan's, without the trials that were not chosen.

        An ablation is planned once for each trial of the hyperparameter search that it takes its
        settings from. Only the one for the best trial in `searches` is kept.
        """
        self._searches = searches
        self.evaluations = list(filter(self._counts, plan.evaluations))
        unchosen = {e.run.id for e in plan.evaluations if e.spec.settings_from}
        unchosen -= {model.id for e in self.evaluations for model in e.models}
        unchosen -= {member.id for run in plan.runs.values() for member in run.members}
        self.runs = [run for run in plan.runs.values() if run.id not in unchosen]

    def is_undecided(self, evaluation: Evaluation) -> bool:
        """Return True if the evaluation takes its settings from a search with no best trial yet."""
        return bool(evaluation.spec.settings_from) and not self.search_for(evaluation).ranking

    def search_for(self, evaluation: Evaluation) -> Choice:
        """Return the hyperparameter search whose best settings this ablation uses.

        It is the search with the same source domains and seed.
        """
        return self._searches[followed_key(evaluation)]

    def _counts(self, evaluation: Evaluation) -> bool:
        """Return False if the evaluation is an ablation with the settings of a losing trial.

        An ablation is planned for every trial of a hyperparameter search, and only the best trial's
        is used. Until the search has ended, the first trial is taken for the best.
        """
        if not evaluation.spec.settings_from:
            return True
        return evaluation.trial == next(iter(self.search_for(evaluation).ranking), 0)


def followed_key(ablation: Evaluation) -> Key:
    """Return the key of the search that an ablation takes its settings from."""
    return ablation.spec.settings_from, ablation.run.sources, ablation.run.seed


def choices(outcomes: Iterable[Outcome], runs: dict[str, RunRecord]) -> dict[Key, Choice]:
    """Return each hyperparameter search, with its trials' validation scores and failed trials.

    The key of a search is its method's label, its sources and its seed. `outcomes` has each
    evaluation's score or failure, and `runs` has the records of the finished runs, by their ids.
    """
    trials: dict[tuple[Key, int], Outcome] = {}
    held_out: dict[tuple[Key, int], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        evaluation = outcome.evaluation
        if evaluation.cv_fold_of:
            held_out[key_of(evaluation), evaluation.trial].append(outcome)
        elif evaluation.spec.search:
            trials.setdefault((key_of(evaluation), evaluation.trial), outcome)

    searches: dict[Key, Choice] = defaultdict(Choice)
    for (key, trial), outcome in trials.items():
        choice, run, folds = searches[key], outcome.evaluation.run, held_out[key, trial]
        choice.runs[trial], metric = run, run.spec.train.select_by
        if any(fold.failure for fold in folds) or (run.id not in runs and outcome.failure):
            choice.failed.add(trial)
        elif run.id in runs and not folds:
            choice.scores[trial] = score_of(runs[run.id]["selected"])
        elif run.id in runs and all(fold.score for fold in folds):
            values = (metrics.value(fold.score or {}, metric) or 0 for fold in folds)
            choice.scores[trial] = metrics.across_domains(values, metric)
    return dict(searches)
