"""The input functions of the rules.

Records decide what is finished, and not the times of files, which do not travel with a project.
So a finished job's inputs are `ancient`, and those that are no longer on disk are left out. An
output that exists but is outdated, such as a table with a new score to show, is forced.
"""

import atexit
import os
from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from pathlib import Path

from snakemake.io import ancient, report

from epidg.data.benchmark import Benchmark
from epidg.project import PAGE, PREPARED, study_files
from epidg.report import stamps
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.runs.pending import Work
from epidg.runs.plan import Run
from epidg.workflow import engine, terminal
from epidg.workflow.launch import Launch, Wildcards
from epidg.workflow.packs import MAX_JOBS, Packs

InputFunction = Callable[["Inputs", Wildcards], list[str]]
_OF_THE_RULE_TABLE = ("table.md", "figures/targets.png", "figures/curves.png")


def input_function(function: InputFunction) -> InputFunction:
    """A cluster's job needs no inputs of its own, since the controller has waited for them."""

    @wraps(function)
    @terminal.plain_errors
    def wrapped(self: "Inputs", wildcards: Wildcards) -> list[str]:
        engine.adapt(self._launch)
        return function(self, wildcards) if self._launch.is_controller else []

    return wrapped


class Inputs:
    def __init__(self, launch: Launch) -> None:
        self._launch, self._flags = launch, launch.folder.flags
        self._packs: dict[str, Packs] = {}  # by study
        self._resumed: set[str] = set()  # the studies whose orphans have ended

    # Of `prepare` and `features`

    @input_function
    def downloaded_files(self, wildcards: Wildcards) -> list[str]:
        if not (missing := self._launch.missing_input(wildcards)):
            return []
        dataset = missing[0].dataset
        has_files = isinstance(dataset, Benchmark) and dataset.entry.files
        return [str(self._flags / "downloaded" / missing[0].name)] if has_files else []

    @input_function
    def prepared_domain(self, wildcards: Wildcards) -> list[str]:
        store = PREPARED / "{dataset}/{domain}-{hash}".format(**wildcards)
        return _files([store], bool(self._launch.missing_input(wildcards)))

    @input_function
    def frozen_weights(self, wildcards: Wildcards) -> list[str]:
        if not (missing := self._launch.missing_input(wildcards)):
            return []
        plan, needed = missing
        return _files([plan.pretrained(plan.networks[needed.network_key])], True)

    # Of `train`

    @input_function
    def source_domains(self, wildcards: Wildcards) -> list[str]:
        work, files = self._launch.work(wildcards.study), []
        for run in self._launch.runs_in(wildcards):
            stores = [work.plan.input_of(run, source).store for source in run.sources]
            files += _files(stores, run.id in work.to_train)
        return _distinct(files)

    @input_function
    def pretrained_weights(self, wildcards: Wildcards) -> list[str]:
        work = self._launch.work(wildcards.study)
        trained = (run for run in self._launch.runs_in(wildcards) if run.id in work.to_train)
        return _files([work.plan.pretrained(run.spec.network) for run in trained], True)

    @input_function
    def member_runs(self, wildcards: Wildcards) -> list[str]:
        """Return the runs that a method such as DiWA is built from."""
        work, files = self._launch.work(wildcards.study), []
        for run in self._launch.runs_in(wildcards):
            files += _files(self._trained_by(work, run.members), run.id in work.to_train)
        return _distinct(files)

    @input_function
    def models_to_copy(self, wildcards: Wildcards) -> list[str]:
        work = self._launch.work(wildcards.study)
        pending = filter(work.needs_model, self._launch.runs_in(wildcards))
        return self._pulled(work, [work.records.path(run) for run in pending])

    # Of `evaluate`

    @input_function
    def trained_runs(self, wildcards: Wildcards) -> list[str]:
        work, files = self._launch.work(wildcards.study), []
        for evaluation in self._launch.evaluations_in(wildcards):
            trainers = self._trained_by(work, evaluation.models)
            files += _files(trainers, work.needs_score(evaluation))
        return _distinct(files)

    @input_function
    def target_domains(self, wildcards: Wildcards) -> list[str]:
        work, files = self._launch.work(wildcards.study), []
        for e in self._launch.evaluations_in(wildcards):
            stores = [work.plan.input_of(e.run, domain).store for domain in e.reads]
            files += _files(stores, work.computes(e))
        return _distinct(files)

    @input_function
    def original_weights(self, wildcards: Wildcards) -> list[str]:
        """Return the pretrained weights, whose features a transfer study scores too."""
        work = self._launch.work(wildcards.study)
        if work.plan.protocol.shares_classes:
            return []
        computed = filter(work.computes, self._launch.evaluations_in(wildcards))
        return _files([work.plan.pretrained(e.run.spec.network) for e in computed], True)

    @input_function
    def models_to_score(self, wildcards: Wildcards) -> list[str]:
        work = self._launch.work(wildcards.study)
        pending = filter(work.needs_score, self._launch.evaluations_in(wildcards))
        return self._pulled(work, [work.records.path(e.run, e.name) for e in pending])

    # Of `table`

    @input_function
    def scores(self, wildcards: Wildcards) -> list[str]:
        launch, work = self._launch, self._launch.work(wildcards.study)
        plan, records, results = work.plan, work.records, Results(work.plan)
        if plan.name not in launch.tables:
            launch.tables.append(plan.name)
            terminal.announce(work, len(launch.held(plan)))
            self._packs[plan.name] = Packs(launch.folder, launch.machine)
            self._packs[plan.name].add(work)
        is_stale = bool(work.to_score or results.damaged or not stamps.is_current(results))
        files = set(self._packs[plan.name].scoring)
        # To plan the jobs of finished runs only takes time, unless the graph is to be shown.
        if self._only_shows or (is_stale and len(plan.evaluations) <= MAX_JOBS):
            finished = (e for e in plan.evaluations if e.run.id not in work.to_score)
            files |= {records.path(e.run, e.name) for e in finished if records.has(e.run, e.name)}
        if is_stale:
            engine.force(launch.workflow, plan.folder / "table.md")
        return _files(sorted(files), is_stale)

    @input_function
    def left_by_orphans(self, wildcards: Wildcards) -> list[str]:
        """Wait for the jobs of an earlier launch, and return what they have left undone."""
        launch, work = self._launch, self._launch.work(wildcards.study)
        if not launch.held(work.plan):
            return []
        waited = launch.rules.checkpoint("orphans").output
        packs = self._packs[wildcards.study]
        if wildcards.study not in self._resumed:
            self._resumed.add(wildcards.study)
            packs.add(rest := Work(work.plan, held=work.to_score))
            launch.works[wildcards.study] = work.joined_with(rest)
            launch.folder.save_packs()
        return _files([*waited, *packs.training.values(), *packs.scoring], True)

    # Of `page` and the targets

    @input_function
    def tables(self, wildcards: Wildcards) -> list[str]:
        return [str(work.plan.folder / "table.md") for work in self._covered]

    @input_function
    def tables_of_the_page(self, wildcards: Wildcards) -> list[str]:
        tables = self.tables(wildcards)
        studies = [overview(self._launch.request.status(name)) for name in study_files()]
        if not stamps.page_is_current(studies):
            engine.force(self._launch.workflow, PAGE)
        return tables

    @input_function
    def further_files(self, wildcards: Wildcards) -> list[str]:
        """For `--report`: return the tables and figures that only some studies have."""
        plans = [work.plan for work in self._covered] if self._only_shows else []
        return [
            report(ancient(str(plan.folder / name)), category=plan.name)
            for plan in plans
            for name in stamps.written(plan)
            if name.endswith((".md", ".png")) and name not in _OF_THE_RULE_TABLE
            if (plan.folder / name).exists()
        ]

    @input_function
    def files_to_prepare(self, wildcards: Wildcards) -> list[str]:
        """Leave out a frozen network's features, which need a GPU and no network."""
        files: list[Path] = []
        for work in self._covered:
            files += [needed.prepared for needed in work.inputs if needed.needs_preparing]
            files += work.pretrained
            files += [self._flags / "pulled" / work.plan.name] if work.to_pull else []
        return _files(files, True)

    @property
    def _only_shows(self) -> bool:
        """Return True for `--dag`, `--summary`, `--report` and the like."""
        return not self._launch.workflow.execution_settings

    @cached_property
    def _covered(self) -> list[Work]:
        request = self._launch.request
        works = [self._launch.work(name) for name in request.covered]
        if request.is_bare and not self._only_shows:
            atexit.register(request.list_left_out)  # no hook runs if nothing is to be done
        return works

    def _trained_by(self, work: Work, runs: Iterable[Run]) -> list[Path]:
        """Return the output of the job that trains each run: its record, or its pack's flag."""
        packs = self._packs.get(work.plan.name)
        return [(packs and packs.training.get(run.id)) or work.records.path(run) for run in runs]

    def _pulled(self, work: Work, pending: list[Path]) -> list[str]:
        """Return the flag of the study's `pull` job, for a job that is to write these records."""
        for record in filter(Path.exists, pending):
            engine.force(self._launch.workflow, record)
        return [str(self._flags / "pulled" / work.plan.name)] if pending and work.to_pull else []


def _files(paths: Iterable[Path | None], needed: bool) -> list[str]:
    names = dict.fromkeys(str(path) for path in paths if path)
    return list(names) if needed else [ancient(name) for name in names if os.path.exists(name)]


def _distinct(files: list[str]) -> list[str]:
    """A file that one run of a pack needs is not `ancient`, even if another run has it so."""
    needed_first = sorted(files, key=lambda file: type(file) is not str)
    return list(dict.fromkeys(needed_first))
