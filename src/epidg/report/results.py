"""A plan's records, read once, and the one table of scores that the report is built on."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from epidg import __version__, metrics
from epidg.core.files import Json, fingerprint
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.records import reference
from epidg.records.choices import Outcome, choices, key_of
from epidg.records.record_types import RunRecord
from epidg.records.records import Records
from epidg.study.protocols import TableColumn

if TYPE_CHECKING:
    import pandas as pd

LAYOUT = 9  # of the report. Raise it when the same records give other files.


class Results:
    """What a study's runs have produced so far.

    `complete` is true if every planned score exists. `has_ended` is true if nothing is waiting,
    although some runs may have failed.
    """

    def __init__(self, plan: Plan) -> None:
        """Read the records of all the plan's runs. A damaged record counts as a failure."""
        self.plan, self.study = plan, plan.study
        self.records = Records(plan)
        self.runs: dict[str, RunRecord] = {}
        self.damaged: dict[str, None] = {}  # the messages about records that cannot be read
        self.ablations = self.records.ablations()
        self.outcomes = [self._outcome(evaluation) for evaluation in self.ablations.evaluations]
        self.complete = all(outcome.score for outcome in self.outcomes)
        self.has_ended = all(outcome.score or outcome.failure for outcome in self.outcomes)
        # The scores on the targets, of every trial. This leaves out the data of figures, and the
        # scores on held-out sources by which a search ranks its trials.
        self.scored = [
            (o.evaluation, s)
            for o in self.outcomes
            if (s := o.score) and "accuracy" in s and not o.evaluation.cv_fold_of
        ]
        self.choices = choices(self.outcomes, self.runs) if self.study.search else {}
        self.failures = {o.evaluation.run.id: o.failure for o in self.outcomes if o.failure}

    def _outcome(self, evaluation: Evaluation) -> Outcome:
        """Read one evaluation's score, or why it failed. Its run's record goes into `runs`."""
        records, run = self.records, evaluation.run
        if self.ablations.is_undecided(evaluation):
            search = self.ablations.search_for(evaluation)
            failure = f"Every trial of {evaluation.spec.settings_from} failed."
            return Outcome(evaluation, None, failure if search.has_failed else "")
        if not (evaluation.partner or run.members or records.is_started(run)):
            return Outcome(evaluation, None, "")
        try:
            if run.id not in self.runs and (record := records.read(run)):
                self.runs[run.id] = record
            score = records.score(evaluation) if run.id in self.runs else None
            if not score:
                return Outcome(evaluation, None, records.failure(evaluation))
            digest = self.runs[run.id]["weights_sha256"]
            if score.get("weights_sha256", digest) != digest:  # as after a merge of two trainings
                raise UserError(
                    f"{records.path(run, evaluation.name)} is the score of another model than its "
                    "run's. Delete it, and it will be made again."
                )
            return Outcome(evaluation, score, "")
        except UserError as error:
            self.damaged[str(error)] = None
            return Outcome(evaluation, None, str(error))

    @cached_property
    def scores(self) -> "pd.DataFrame":
        """Return a row for each column of the tables, split, target and seed, finished or not.

        For a search, the row is that of the chosen trial. A row's `case` is its target, or a pair
        like `a → b` if each source is trained on alone. Its `score` is empty until it has finished.
        """
        import pandas as pd  # a launch that finds nothing to do needs no pandas

        trials: dict[tuple[str, str], dict[object, list[Outcome]]] = defaultdict(dict)
        for outcome in self.outcomes:
            e = outcome.evaluation
            trials[e.spec.label, e.scorer].setdefault((key_of(e), e.target), []).append(outcome)
        return pd.DataFrame(
            self._row(column, self._oracle(tried) if column.oracle else self._chosen(tried))
            for column in self.plan.columns
            for tried in trials[column.spec.label, column.scorer].values()
        )

    def _row(self, column: TableColumn, outcome: Outcome) -> Json:
        """Return one row of `scores`."""
        evaluation, run = outcome.evaluation, outcome.evaluation.run
        return {
            "column": column.key,
            "oracle": column.oracle,
            "sources": "+".join(run.sources),
            "target": evaluation.target,
            "case": self.case(run.sources, evaluation.target),
            "seed": run.seed,
            "failed": bool(outcome.failure),
            "evaluation": evaluation,
            "score": outcome.score or {},
        }

    def case(self, sources: tuple[str, ...], target: str) -> str:
        """Name a case: the target, or `source → target` if each source is trained on alone."""
        return f"{sources[0]} → {target}" if self.plan.by_source else target

    def chosen(self) -> list[Evaluation]:
        """Return the finished evaluations that the tables show: of a search, the chosen trials'.

        Oracle columns, whose trial is picked by its score on the target, are left out.
        """
        return list(self.scores.evaluation[self.scores.score.map(bool) & ~self.scores.oracle])

    def _chosen(self, trials: list[Outcome]) -> Outcome:
        """Return the trial that the search chose. Until it has chosen, there is no score."""
        if not (choice := self.choices.get(key_of(trials[0].evaluation))):
            return trials[0]
        if ranking := choice.ranking:
            return trials[ranking[0]]
        all_failed = len(choice.failed) == len(trials)
        return replace(trials[0], score=None, failure="Every trial failed." if all_failed else "")

    def _oracle(self, trials: list[Outcome]) -> Outcome:
        """Return the trial that is best on the target. Until all have ended, there is no score."""
        metric = self.plan.metric
        if not all(trial.score or trial.failure for trial in trials):
            return replace(trials[0], score=None, failure="")
        return max(
            (trial for trial in trials if trial.score),
            key=lambda trial: metrics.merit(metrics.value(trial.score or {}, metric) or 0, metric),
            default=trials[0],
        )

    def model_of(self, run: Run) -> str:
        """Return the path of a run's model, or nothing if it is neither on disk nor in DVC."""
        is_kept = self.records.has_model(run) or self.records.is_tracked(run)
        return str(self.records.weights(run)) if is_kept else ""

    def planned(self, scorer: str) -> list[tuple[Evaluation, Json | None]]:
        """Return each evaluation by the scorer of this name, with its record if it has one."""
        outcomes = [o for o in self.outcomes if o.evaluation.scorer == scorer]
        return [(o.evaluation, dict(o.score) if o.score else None) for o in outcomes]

    def finished(self, scorer: str) -> list[tuple[Evaluation, Json]]:
        """Return each finished evaluation by the scorer of this name, with its record."""
        return [(evaluation, score) for evaluation, score in self.planned(scorer) if score]

    @property
    def titles(self) -> list[str]:
        """Return the titles of the study, its tables and its methods, which may hold formulas."""
        of_tables = [table.title for table in self.study.settings.tables.values()]
        return [self.study.title, *of_tables, *(spec.title for spec in self.study.specs)]

    @property
    def family(self) -> int:
        """Return the number of comparisons with a baseline, which every test is corrected for."""
        return max(1, sum(not column.oracle for column in self.plan.columns) - 1)

    @cached_property
    def domains(self) -> dict[str, Json]:
        """Return the metadata, such as classes and counts, of each domain that has been used."""
        users = {d: e.run for e, _ in self.scored for d in (*e.run.sources, e.target)}
        by_domain = {d: self.records.domain(users[d], d) for d in self.plan.domains if d in users}
        return {domain: metadata for domain, metadata in by_domain.items() if metadata}

    @cached_property
    def stamp(self) -> str:
        """Return a fingerprint that changes whenever the study's tables or figures would."""
        outcomes = [[o.evaluation.run.id, o.score, o.failure] for o in self.outcomes]
        runs = [
            [record["weights_sha256"], record["seconds"], self.model_of(self.plan.runs[run])]
            for run, record in self.runs.items()
        ]
        return fingerprint(
            [__version__, LAYOUT, reference.stamp(), self.plan.snapshot(), outcomes, runs]
        )
