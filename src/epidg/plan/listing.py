"""List a study's runs and evaluations, and name each by a fingerprint of what it depends on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from epidg import metrics
from epidg.core.files import Json, fingerprint
from epidg.core.text import slug
from epidg.plan import overlap
from epidg.plan.design import Design
from epidg.plan.runs import Evaluation, Run
from epidg.study import class_balance
from epidg.study.specs import MethodSpec
from epidg.training import loop


def describe_run(design: Design, spec: MethodSpec, sources: tuple[str, ...], seed: int = 0) -> Json:
    """Return all that a run's weights depend on, except its seed. This never includes the target.

    `seed` only chooses the data of a dataset that is generated anew for each seed.
    """
    data = design.data_of(seed)
    described: Json = {
        "method": spec.method,
        "versions": [spec.kind.version, loop.VERSION]
        + ([spec.kind.code.digest] if spec.kind.code else []),
        "settings": spec.settings.changed(),
        "network": design.with_file_digests(spec.network, spec.network.changed()),
        "train": spec.train.identity(),
        "split": design.split.changed()
        | ({} if design.protocol.shares_classes else {"heads": "own"}),
        "data": [data.prepared(source, spec.network.framing) for source in sources],
    }
    if overlap.splits_jointly(data, design.split, sources):
        described["groups"] = "across sources"
    if spec.train.batches == "full" and spec.kind.full_batch_version > 1:
        described["full_batch_version"] = spec.kind.full_batch_version
    if spec.network.needs_windows:
        described["window"] = data.shape
    # Earlier releases averaged batch norm's statistics too, so their runs must not be reused.
    averages = spec.member or (spec.train.average.use != "none" and spec.trains_network)
    if averages and spec.network.learns_batch_statistics:
        described["batch_statistics"] = "recomputed"
    # Like any setting, the positive class is listed only if it is not the default. The default is
    # the rarer class for the model's threshold, and the second class for choosing a checkpoint.
    positive = design.positive_of(sources)
    rarer_class = class_balance.positive_place(design.count_classes(sources))
    chooses_checkpoint = spec.train.select_by in metrics.OF_THE_POSITIVE
    if positive != rarer_class or (chooses_checkpoint and positive != 1):
        described["positive"] = positive
    return described


class Listing:
    """Every run and every evaluation of a study."""

    def __init__(self, design: Design) -> None:
        """Fill `runs` and `evaluations` for each method, split, seed and trial of the design."""
        self._design, self._study = design, design.study
        self._described: dict[tuple[int, tuple[str, ...], int], tuple[MethodSpec, str]] = {}
        self._names: dict[tuple[object, ...], str] = {}  # of evaluations
        study = design.study
        self._drawn_targets = {
            name: analysis.choose_targets(design.targets)
            for name, analysis in study.analyses.items()
        }
        self.runs: dict[str, Run] = {}
        self.evaluations: list[Evaluation] = []
        for spec, sources, seed in product(study.specs, design.splits, study.settings.seeds):
            for number, trial in enumerate(study.trials(spec, seed)):
                run = self._run(trial, sources, seed)
                self.evaluations += self._evaluations_of(run, spec, number)

    def _run(self, spec: MethodSpec, sources: tuple[str, ...], seed: int) -> Run:
        """Return the run that trains this method on these sources with this seed.

        It is added to `runs` if it is new. So are the runs that it is built from, if it averages
        their weights, for example.
        """
        key = id(spec), sources, self._design.data_seed(seed)
        if key not in self._described:
            filled = self._with_selection_metric(spec, sources)
            described = describe_run(self._design, filled, sources, seed)
            self._described[key] = filled, fingerprint(described)
        spec, settings_digest = self._described[key]
        trials = self._study.trials(spec.member, seed) if spec.member else []
        members = {run.id: run for run in (self._run(trial, sources, seed) for trial in trials)}
        identity: list[object] = [settings_digest, seed]
        if members:
            identity.append(sorted(members))
        name = f"{spec.method}/{slug('+'.join(sources))}/seed{seed}-{fingerprint(identity)}"
        return self.runs.setdefault(name, Run(name, spec, sources, seed, tuple(members.values())))

    def _with_selection_metric(self, spec: MethodSpec, sources: tuple[str, ...]) -> MethodSpec:
        """Return `spec` with `train.select_by` set to suit the class balance of these sources.

        The target has no say in it. Nothing changes if the study sets `select_by`, asks for a
        metric of plain accuracy, or has no validation data.
        """
        is_given = "select_by" in spec.train.model_fields_set
        wants_accuracy = self._study.settings.metric in metrics.FROM_ACCURACY
        if is_given or wants_accuracy or not self._design.split.validates:
            return spec
        suitable = class_balance.suitable_metric(self._design.count_classes(sources))
        return replace(spec, train=spec.train.model_copy(update={"select_by": suitable}))

    def _evaluations_of(self, run: Run, spec: MethodSpec, trial: int) -> Iterator[Evaluation]:
        """Yield the evaluations to plan for a run. Each is one score that is to be computed.

        They are its scores on the target domains, the analyses that figures show, and the scores on
        left-out source domains by which a hyperparameter search ranks its trials.
        """
        design, study = self._design, self._study
        is_first_seed = run.seed == study.settings.seeds[0]
        analyses = [
            name
            for name, analysis in study.analyses.items()
            if analysis.applies_to(spec) and (is_first_seed or not analysis.first_seed_only)
        ]
        for target in design.splits[run.sources]:
            for column in design.columns:
                if column.spec is spec and not column.oracle:
                    yield self._evaluation(column.scorer, run, spec, trial, target)
            for name in analyses:
                if study.scorers[name].needs_target and target in self._drawn_targets[name]:
                    yield self._evaluation(name, run, spec, trial, target)
        if spec.search and study.leaves_sources_out:
            for source in run.sources:
                others = tuple(other for other in run.sources if other != source)
                without = self._run(run.spec, others, run.seed)
                held_out = self._evaluation("held_out", without, spec, trial, source)
                yield replace(held_out, cv_fold_of=run.sources)
        for name in analyses:
            if not study.scorers[name].needs_target:
                yield self._evaluation(name, run, spec, trial, "")

    def _evaluation(
        self, scorer_name: str, run: Run, spec: MethodSpec, trial: int, target: str
    ) -> Evaluation:
        """Return one scorer's evaluation of a run on `target`, which is "" if it needs none."""
        scorer, partner = self._study.scorers[scorer_name], None
        if label := scorer.partner_label():
            partner = self._run(self._study.by_label[label], run.sources, run.seed)
        reads = run.sources if scorer.needs_sources else ()
        if target and target not in reads:
            reads = (*reads, target)
        name = self._name(scorer_name, run, target, partner)
        return Evaluation(name, run, spec, target, scorer_name, reads, partner, trial)

    def _name(self, scorer_name: str, run: Run, target: str, partner: Run | None) -> str:
        """Return the name of an evaluation's record, like `accuracy-<target>-<fingerprint>`."""
        scorer = self._study.scorers[scorer_name]
        inputs: list[object] = [partner.id] if partner else []
        if not target:
            return f"{scorer_name}-{scorer.fingerprint(inputs)}"
        inputs.append(self._design.data_of(run.seed).prepared(target, run.spec.network.framing))
        key = scorer_name, target, run.sources, *inputs
        if key not in self._names:
            inputs += self._design.left_out(run.sources, target).tolist()
            self._names[key] = f"{scorer_name}-{slug(target)}-{scorer.fingerprint(inputs)}"
        return self._names[key]
