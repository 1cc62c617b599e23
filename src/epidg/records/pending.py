"""What is left to do for a plan, according to its records."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Input, Run
from epidg.records import reuse
from epidg.records.choices import Key, followed_key, key_of
from epidg.records.records import Records


class Work:
    """The training, copying and scoring that a plan's records still lack."""

    def __init__(
        self,
        plan: Plan,
        retrain: Collection[str] = (),
        rescore: Collection[str] = (),
        held: Collection[str] = (),
        only: Collection[Evaluation] = (),
        every_trial: bool = False,
    ) -> None:
        """Work out which of a plan's runs still have to be trained, copied or scored.

        The runs in `retrain` and `rescore` are redone even if they are finished. Those in `held`
        are skipped, because other jobs are working on them. If `only` has evaluations, just those
        are wanted. With `every_trial`, an ablation is wanted at all trials, and not only at the one
        that its search has chosen.
        """
        self.plan, self.retrain, self.rescore, self.only = plan, retrain, rescore, only
        self.records, self._others = Records(plan), reuse.other_studies(plan)
        self.to_score: dict[str, list[Evaluation]] = {}  # by run
        self.to_train: set[str] = set()
        self.to_copy: set[str] = set()  # from another study, which has finished them
        self.to_pull: set[Path] = set()  # models that DVC tracks and scoring needs
        self.waiting: dict[Key, Run] = {}  # ablations that must wait for their search, by column
        self.awaited: set[str] = set()  # the runs of those searches
        self._copied_scores: set[tuple[str, str]] = set()  # by run and name
        self._wanted: dict[str, list[Evaluation]] = {}  # by run

        evaluations = only or plan.evaluations
        self._want([e for e in evaluations if every_trial or not e.spec.settings_from], held)
        if not every_trial:
            self._want_ablations([e for e in evaluations if e.spec.settings_from], held)

    def _want(self, evaluations: list[Evaluation], held: Collection[str]) -> None:
        """Add to this work the training and the scores that these evaluations still lack.

        `held` has the ids of runs that other jobs are working on. Whatever needs them is skipped.
        """
        run_ids: dict[str, None] = {}
        for evaluation in evaluations:
            of_run = self._wanted.setdefault(evaluation.run.id, [])
            if all(evaluation.name != known.name for known in of_run):
                of_run.append(evaluation)
            # A run that only serves to build another has no score of its own.
            run_ids |= dict.fromkeys(run.id for run in (*evaluation.run.members, evaluation.run))
        for run_id in run_ids:
            run, wanted = self.plan.runs[run_id], self._wanted.get(run_id, [])
            whole = run_id in self.rescore or self._gets_a_new_model(run)
            scores = [e for e in wanted if whole or self._is_missing_or_outdated(e)]
            involved = [run, *run.members, *(e.partner for e in wanted if e.partner)]
            if (scores or whole) and not any(other.id in held for other in involved):
                self.to_score[run_id] = scores
                self._need_model(run)
        for scores in list(self.to_score.values()):
            for partner in (e.partner for e in scores if e.partner):
                self._need_model(partner)

    def _gets_a_new_model(self, run: Run) -> bool:
        """Return True if the run has not been trained yet, or is to be trained again."""
        return run.id in self.retrain or not self.records.has(run)

    def _is_missing_or_outdated(self, evaluation: Evaluation) -> bool:
        """Return True if the score is missing, or if the second model that it uses will change."""
        if evaluation.partner and self._gets_a_new_model(evaluation.partner):
            return True
        return not self.records.is_scored(evaluation)

    def _want_ablations(self, evaluations: list[Evaluation], held: Collection[str]) -> None:
        """Add the ablations to this work, with the best settings of the search that each follows.

        An ablation whose hyperparameter search has not ended goes into `waiting` instead. `held`
        has the ids of runs to skip, because other jobs are working on them.
        """
        if not evaluations:
            return
        runs_of: dict[Key, set[str]] = defaultdict(set)  # by search
        for evaluation in self.plan.evaluations:
            runs_of[key_of(evaluation)].add(evaluation.run.id)
        ablations, ready = self.records.ablations(), []
        for evaluation in evaluations:
            ranking = ablations.search_for(evaluation).ranking
            search_runs = runs_of[followed_key(evaluation)]
            if not ranking or not search_runs.isdisjoint(self.to_score):
                self.waiting.setdefault(key_of(evaluation), evaluation.run)
                self.awaited |= search_runs
            elif evaluation.trial == ranking[0]:
                ready.append(evaluation)
        self._want(ready, held)

    def rest(self) -> "Work":
        """Read the records again, and return the training and scoring that this work put off.

        That is the ablations that waited for a hyperparameter search to end, and the runs that were
        skipped because other jobs were working on them.
        """
        return Work(self.plan, self.retrain, self.rescore, self.to_score, self.only)

    @property
    def finished_runs(self) -> int:
        """Return the number of requested runs that this work neither trains nor scores.

        Besides the finished runs, that includes those that are left to other jobs.
        """
        members = {member.id for run in self._wanted for member in self.plan.runs[run].members}
        return len((self._wanted.keys() | members) - self.to_score.keys())

    def _need_model(self, run: Run) -> None:
        """Note how a run's model is to be obtained, unless it is on disk and is not to be redone.

        It is pulled from DVC if possible, or else copied from another study, or else trained.
        """
        records, again = self.records, run.id in self.retrain
        if records.has_model(run) and not again:
            return
        if records.is_tracked(run) and not again:
            self.to_pull.add(records.weights(run))
            return
        self.to_score[run.id] = self._wanted.get(run.id, [])
        other = None if again else reuse.study_with_same_run(run, self._others)
        if other is None:
            self.to_train.add(run.id)
            for member in run.members:
                self._need_model(member)
            return
        self.to_copy.add(run.id)
        if run.id not in self.rescore:
            unscored = {e.name for e in other.unscored(run)}
            names = {e.name for e in self.to_score[run.id]} - unscored
            self._copied_scores.update((run.id, name) for name in names)
        if not other.has_model(run) and other.is_tracked(run) and not reuse.is_enough(other, run):
            self.to_pull.add(other.weights(run))

    def joined_with(self, rest: "Work") -> "Work":
        """Return a new Work with the training, copying and scoring of this one and of `rest`."""
        whole = Work(self.plan, self.retrain, self.rescore, self.plan.runs, self.only)
        whole.waiting, whole.awaited = rest.waiting, rest.awaited
        whole.to_score = self.to_score | rest.to_score
        whole.to_train, whole.to_copy = self.to_train | rest.to_train, self.to_copy | rest.to_copy
        whole.to_pull = self.to_pull | rest.to_pull
        whole._copied_scores = self._copied_scores | rest._copied_scores
        return whole

    def needs_model(self, run: Run) -> bool:
        """Return True if the run is to be trained, or copied from another study."""
        return run.id in self.to_train or run.id in self.to_copy

    def needs_score(self, evaluation: Evaluation) -> bool:
        """Return True if this evaluation is still to be computed, or copied from another study."""
        return any(e.name == evaluation.name for e in self.to_score.get(evaluation.run.id, ()))

    def computes(self, evaluation: Evaluation) -> bool:
        """Return True if this score has to be computed: it is needed and cannot be copied."""
        is_copied = (evaluation.run.id, evaluation.name) in self._copied_scores
        return self.needs_score(evaluation) and not is_copied

    @cached_property
    def inputs(self) -> list[Input]:
        """Return all the data that this work reads."""
        return list(dict.fromkeys(self.plan.input_of(*read) for read in self._reads()))

    def _reads(self) -> Iterator[tuple[Run, str]]:
        """Yield (run, domain) for each domain that a run is still to be trained or scored on."""
        for run_id, scores in self.to_score.items():
            run = self.plan.runs[run_id]
            if run_id in self.to_train:
                yield from ((run, source) for source in run.sources)
            for evaluation in scores:
                if (run_id, evaluation.name) not in self._copied_scores:
                    yield from ((run, domain) for domain in evaluation.reads)

    @cached_property
    def pretrained(self) -> dict[Path, str]:
        """Map each file of pretrained weights that this work reads to its network's key."""
        plan = self.plan
        # A transfer study compares its features with those of the pretrained network.
        runs = self.to_train if plan.protocol.shares_classes else self.to_score
        keys = {plan.runs[run_id].spec.network_key for run_id in runs}
        keys |= {
            i.network_key for i in self.inputs if i.store != i.prepared and not i.store.exists()
        }
        paths = {key: plan.pretrained(plan.networks[key]) for key in sorted(keys)}
        return {path: key for key, path in paths.items() if path}

    @cached_property
    def files(self) -> set[Path]:
        """Return the stores and the pretrained weights that this work reads."""
        return {path for i in self.inputs for path in (i.prepared, i.store)} | set(self.pretrained)

    @cached_property
    def domains_to_prepare(self) -> list[str]:
        """Return the domains that this work reads and that have not been prepared yet."""
        absent = {needed.domain for needed in self.inputs if needed.needs_preparing}
        return [domain for domain in self.plan.domains if domain in absent]
