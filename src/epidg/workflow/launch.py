"""One start of Snakemake: its studies, what is left to do in each, and what wildcards stand for.

On a cluster every job parses the Snakefile again, and there the plans come from the snapshot that
the controller has saved.
"""

import atexit
import os
import time
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from epidg.core.files import remove
from epidg.errors import UserError
from epidg.project import PREPARED, read_config
from epidg.runs.pending import Work
from epidg.runs.plan import Evaluation, Input, Plan, Run
from epidg.runs.records import TRAINING, StoredRun
from epidg.workflow import orphans
from epidg.workflow.engine import StockRules
from epidg.workflow.launch_dir import LaunchDir
from epidg.workflow.request import Request
from epidg.workflow.resources import Machine
from epidg.workflow.terminal import plain_errors

_NAME = "EPIDG_LAUNCH"  # tells a cluster's job which launch it belongs to
Wildcards = Any


class Launch:
    on_start: Callable[[], None]  # the controller sets these two
    on_finish: Callable[[bool], None]

    @plain_errors
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.is_controller = workflow, workflow.is_main_process
        if self.is_controller:
            os.environ[_NAME] = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
            workflow.register_envvars(_NAME)
        self.folder = LaunchDir(os.environ[_NAME])
        self.rules = StockRules(workflow)
        # In another workflow's folder, config/config.yaml is that workflow's.
        settings = read_config(config, from_file=not self.rules.are_a_module)
        self.request = Request(workflow, self.rules, settings)
        self.works: dict[str, Work] = {}  # by study
        self.tables: list[str] = []  # the studies whose tables are asked for
        self.cluster_reasons: dict[str, str] = {}  # why it last ended or refused a job, by output
        if self.is_controller:
            atexit.register(remove, self.folder.path)

    @plain_errors
    def runs(self, study: str, method: str = "") -> list[str]:
        """For a user's rules: return the names of a study's runs, or of those under one label."""
        plan = self.plan(study)
        if method and method not in plan.study.by_label:
            raise UserError(f"{plan.study.file} has no method '{method}'.")
        found = (e for e in plan.evaluations if not e.cv_fold_of and method in ("", e.spec.label))
        return list(dict.fromkeys(e.run.id for e in found))

    def plan(self, study: str) -> Plan:
        if self.is_controller or study not in self.folder.snapshot["studies"]:
            return self.request.plan(study)
        return self.folder.plan(study)

    @plain_errors
    def work(self, study: str) -> Work:
        if study not in self.works:
            plan = self.plan(study)
            if self.is_controller:
                self.works[study] = Work(plan, *self.request.forced(plan), self.held(plan))
            else:
                retrain, rescore = self.folder.snapshot["forced"][study]
                self.works[study] = Work(plan, set(retrain), set(rescore))
        return self.works[study]

    @cached_property
    def machine(self) -> Machine:
        if self.is_controller:
            return self.request.machine
        return Machine.of_cluster(self.folder.config, self.folder.snapshot["scores_on_gpu"])

    @cached_property
    def orphans(self) -> dict[str, set[str]]:
        return orphans.alive()

    def held(self, plan: Plan) -> set[str]:
        """Return the plan's runs that the cluster's jobs of an earlier launch are still doing."""
        return orphans.held(plan, set().union(*self.orphans.values()))

    # What the wildcards of a rule stand for

    def runs_in(self, wildcards: Wildcards) -> list[Run]:
        """Return the runs of a `train` job. A stored run that no study plans has no job to do."""
        plan = self.work(wildcards.study).plan
        return [plan.runs[run_id] for run_id, _ in self._records_in(wildcards)]

    def evaluations_in(self, wildcards: Wildcards) -> list[Evaluation]:
        plan = self.work(wildcards.study).plan
        found = (plan.evaluation(*record) for record in self._records_in(wildcards))
        return [evaluation for evaluation in found if evaluation]

    @plain_errors
    def _records_in(self, wildcards: Wildcards) -> list[tuple[str, str]]:
        if pack := wildcards.get("pack"):
            return self.folder.packs[pack]
        run_id, score = (
            "{method}/{sources}/seed{seed}-{hash}".format(**wildcards),
            wildcards.get("score", ""),
        )
        plan = self.work(wildcards.study).plan
        if plan.evaluation(run_id, score) if score else run_id in plan.runs:
            return [(run_id, score)]
        _refuse_unless_stored(StoredRun(plan.name, run_id).record.with_stem(score or TRAINING))
        return []

    @plain_errors
    def missing_input(self, wildcards: Wildcards) -> tuple[Plan, Input] | None:
        """Return the store that a `prepare` or `features` job must make, and a plan with it."""
        store = PREPARED / wildcards.dataset / "-".join(wildcards[1:])
        if store.exists():
            return None
        plan = self.owner_of(store)
        return plan, next(i for i in plan.inputs if store in (i.prepared, i.store))

    def owner_of(self, file: Path) -> Plan:
        """Return the plan by which a store or pretrained weights are made."""
        names = self.works if self.is_controller else self.folder.snapshot["studies"]
        plans = self.readers_of(file) or [p for p in map(self.plan, names) if file in p.files]
        if not plans:
            raise _unplanned(file)
        # A study that needs fewer domains is less likely to fail to download them.
        return min(plans, key=lambda plan: len(plan.domains))

    def readers_of(self, file: Path) -> list[Plan]:
        """Return the plans whose remaining work needs a store or pretrained weights."""
        return [work.plan for work in self.works.values() if file in work.files]


def _refuse_unless_stored(file: Path) -> None:
    if not file.exists():
        raise _unplanned(file)


def _unplanned(file: Path) -> UserError:
    return UserError(f"No study plans {file}. `snakemake --summary` lists the files.")
