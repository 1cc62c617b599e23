"""A plan's records, read once, as a row for each evaluation."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from epidg import __version__
from epidg.core.errors import UserError
from epidg.core.files import Json, fingerprint
from epidg.report.choices import Outcome as Outcome
from epidg.report.choices import choices, key_of
from epidg.runs import reference
from epidg.runs.plan import Evaluation, Plan
from epidg.runs.protocols import Heading
from epidg.runs.records import Records
from epidg.training import metrics

LAYOUT = 4  # of the report. Raise it when the same records give other files.
COLUMNS = {
    **dict.fromkeys(["study", "method", "sources", "target"], "str"),
    "seed": "int64",
    "scorer": "str",
    "accuracy": "float64",
    **dict.fromkeys(["run", "algorithm"], "str"),
    **dict.fromkeys(["samples", "selected_step"], "int64"),
    "validation_accuracy": "float64",
    **dict.fromkeys(["device", "precision"], "str"),
    "train_seconds": "float64",
    **{name: "float64" for name in metrics.FURTHER if name not in metrics.OF_THE_POSITIVE},
    "trial": "int64",
    **dict.fromkeys(["model", "predictions"], "str"),
    **dict.fromkeys(metrics.OF_THE_POSITIVE, "float64"),  # last, so that no column has moved
}


class Results:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        self.records = Records(plan)
        self.runs: dict[str, Json] = {}
        self.damaged: dict[str, None] = {}  # messages. Each is a gap, and costs no other run.
        self.outcomes = [self._outcome(evaluation) for evaluation in plan.evaluations]
        self.complete = all(outcome.score for outcome in self.outcomes)
        # Every trial's scores on the targets. The others are a figure's data, or rank trials.
        self.scored = [
            (o.evaluation, s)
            for o in self.outcomes
            if (s := o.score) and "accuracy" in s and not o.evaluation.serves
        ]
        self.choices = choices(self.outcomes, self.runs) if self.study.search else {}
        self.failures = {o.evaluation.run.id: o.failure for o in self.outcomes if o.failure}

    def _outcome(self, evaluation: Evaluation) -> Outcome:
        records, run = self.records, evaluation.run
        if not (evaluation.partner or run.members or records.is_started(run)):
            return Outcome(evaluation, None, "")
        try:
            if run.id not in self.runs and (record := records.read(run)):
                self.runs[run.id] = record
            score = records.score(evaluation) if run.id in self.runs else None
            if not score:
                return Outcome(evaluation, None, records.failure(evaluation))
            digest = self.runs[run.id].get("weights_sha256")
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
    def shown(self) -> list[tuple[Heading, Outcome]]:
        """What stands in the tables, for each split, target and seed: one trial of a search."""
        trials: dict[tuple[str, str], dict[object, list[Outcome]]] = defaultdict(dict)
        for outcome in self.outcomes:
            e = outcome.evaluation
            trials[e.spec.label, e.scorer].setdefault((key_of(e), e.target), []).append(outcome)
        return [
            (heading, self._oracle(outcomes) if heading.oracle else self._chosen(outcomes))
            for heading in self.plan.headings
            for outcomes in trials[heading.spec.label, heading.scorer].values()
        ]

    def chosen(self) -> list[Evaluation]:
        """The finished ones among those, without an oracle's."""
        return [o.evaluation for heading, o in self.shown if o.score and not heading.oracle]

    def _chosen(self, trials: list[Outcome]) -> Outcome:
        if not (choice := self.choices.get(key_of(trials[0].evaluation))):
            return trials[0]
        if ranking := choice.ranking:
            return trials[ranking[0]]
        all_failed = len(choice.failed) == len(trials)
        return replace(trials[0], score=None, failure="Every trial failed." if all_failed else "")

    def _oracle(self, trials: list[Outcome]) -> Outcome:
        metric = self.study.settings.metric
        if not all(trial.score or trial.failure for trial in trials):
            return replace(trials[0], score=None, failure="")
        return max(
            (trial for trial in trials if trial.score),
            key=lambda trial: metrics.merit(metrics.value(trial.score or {}, metric) or 0, metric),
            default=trials[0],
        )

    def planned(self, scorer: str) -> list[tuple[Evaluation, Json | None]]:
        return [(o.evaluation, o.score) for o in self.outcomes if o.evaluation.scorer == scorer]

    @cached_property
    def domains(self) -> dict[str, Json]:
        """What preparation found in each domain that has been used."""
        users = {d: e.run for e, _ in self.scored for d in (*e.run.sources, e.target)}
        found = {d: self.records.domain(users[d], d) for d in self.plan.domains if d in users}
        return {domain: about for domain, about in found.items() if about}

    @cached_property
    def stamp(self) -> str:
        """Changes whenever the study's tables or figures would."""
        outcomes = [[o.evaluation.run.id, o.score, o.failure] for o in self.outcomes]
        runs = [[record["weights_sha256"], record["seconds"]] for record in self.runs.values()]
        return fingerprint(
            [__version__, LAYOUT, reference.stamp(), self.plan.frozen(), outcomes, runs]
        )

    def rows(self) -> list[Json]:
        return [
            {
                "study": self.plan.name,
                "method": evaluation.spec.label + ("/oracle" if heading.oracle else ""),
                "sources": "+".join(evaluation.run.sources),
                "target": evaluation.target,
                "seed": evaluation.run.seed,
                "scorer": evaluation.scorer,
                "accuracy": score["accuracy"],
                "run": evaluation.run.id,
                "algorithm": evaluation.spec.method,
                "samples": score["samples"],
                "selected_step": (run := self.runs[evaluation.run.id])["selected"]["step"],
                "validation_accuracy": run["selected"]["accuracy"],
                "device": run["device"],
                "precision": run["precision"],
                "train_seconds": run["seconds"],
                **{metric: metrics.value(score, metric) for metric in metrics.FURTHER},
                "trial": evaluation.trial,
                "model": str(self.records.weights(evaluation.run)),
                "predictions": str(self.records.predictions(evaluation)),
            }
            for heading, outcome in self.shown
            for evaluation, score in [(outcome.evaluation, outcome.score)]
            if score
        ]
