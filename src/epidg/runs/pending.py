"""What is left to do for a plan, according to its records."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from epidg.networks import NetworkSettings
from epidg.runs import reuse
from epidg.runs.plan import Evaluation, Plan, Run
from epidg.runs.records import Records

InputKey = tuple[str, str, int]  # an Input that can be hashed and stored: it has the network's key


class Input(NamedTuple):
    """A domain, as a network reads it."""

    network: NetworkSettings
    domain: str
    draw: int = 0  # the seed, if the dataset is generated for each


def inputs_of(plan: Plan, run: Run, domains: Iterable[str]) -> dict[InputKey, Input]:
    draw, spec = plan.draw(run.seed), run.spec
    return {(spec.network_key, d, draw): Input(spec.network, d, draw) for d in domains}


def unprepared(plan: Plan, inputs: Iterable[Input]) -> list[Input]:
    return [i for i in inputs if not (plan.inputs(*i).exists() or plan.prepared(*i).exists())]


class Work:
    def __init__(
        self,
        plan: Plan,
        retrain: Collection[str] = (),
        rescore: Collection[str] = (),
        held: Collection[str] = (),
    ) -> None:
        """The arguments hold runs: those to redo though finished, and those to leave alone."""
        self.plan, self.retrain, self.rescore = plan, retrain, rescore
        self._records, self._others = Records(plan), reuse.other_studies(plan)
        self.to_score: dict[str, list[Evaluation]] = {}  # by run
        self.to_train: set[str] = set()
        self.to_copy: set[str] = set()  # from another study, which has finished them
        self.to_pull: set[Path] = set()  # models that DVC tracks and scoring needs
        self.copied_scores: set[tuple[str, str]] = set()  # by run and name
        for run in plan.runs.values():
            whole = run.id in retrain or run.id in rescore or not self._records.has(run)
            scores = plan.evaluations_of[run.id] if whole else self._records.unscored(run)
            users = [run, *run.members]
            users += [e.partner for e in plan.evaluations_of[run.id] if e.partner]
            # A run that only serves to build another has no score of its own.
            if (scores or whole) and not any(user.id in held for user in users):
                self.to_score[run.id] = scores
                self._need_model(run)
        for scores in list(self.to_score.values()):
            for partner in (e.partner for e in scores if e.partner):
                self._need_model(partner)

    def _need_model(self, run: Run) -> None:
        """A finished run can do without its weights, until there is something new to score."""
        records, again = self._records, run.id in self.retrain
        if records.has_model(run) and not again:
            return
        if records.is_tracked(run) and not again:
            self.to_pull.add(records.weights(run))
            return
        self.to_score[run.id] = self.plan.evaluations_of[run.id]
        twin = None if again else reuse.twin_of(run, self._others)
        if twin is None:
            self.to_train.add(run.id)
            for member in run.members:
                self._need_model(member)
            return
        self.to_copy.add(run.id)
        if run.id not in self.rescore:
            unscored = {e.name for e in twin.unscored(run)}
            names = {e.name for e in self.to_score[run.id]} - unscored
            self.copied_scores.update((run.id, name) for name in names)
        if not twin.has_model(run) and twin.is_tracked(run) and not reuse.is_enough(twin, run):
            self.to_pull.add(twin.weights(run))

    def computes(self, evaluation: Evaluation) -> bool:
        return (evaluation.run.id, evaluation.name) not in self.copied_scores

    def inputs(self) -> dict[InputKey, Input]:
        """All the data that this work reads."""
        found: dict[InputKey, Input] = {}
        for id, scores in self.to_score.items():
            run = self.plan.runs[id]
            domains = list(run.sources) if id in self.to_train else []
            domains += [domain for e in scores if self.computes(e) for domain in e.reads]
            found |= inputs_of(self.plan, run, domains)
        return found

    def domains_to_prepare(self) -> list[str]:
        absent = {i.domain for i in unprepared(self.plan, self.inputs().values())}
        return [domain for domain in self.plan.domains if domain in absent]
