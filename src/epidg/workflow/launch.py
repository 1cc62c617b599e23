"""One start of Snakemake: its studies, and what is left to do in each.

On a cluster every job parses the Snakefile again, and there the plans come from the snapshot that
the controller has saved.
"""

import atexit
import os
import shutil
import time
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from epidg.errors import UserError
from epidg.plan.part import evaluations_in
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.workflow.cluster import orphans
from epidg.workflow.packs import Packs
from epidg.workflow.process.executor import Executor
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.terminal import plain_errors
from epidg.workflow.request import Request
from epidg.workflow.resources import Machine
from epidg.workflow.snakemake_patches import StockRules, explain_disk_faults

_NAME = "EPIDG_LAUNCH"  # tells a cluster's job which launch it belongs to


class Launch:
    on_planning: Callable[[], None]  # the controller sets it, and each input function calls it

    @plain_errors
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        explain_disk_faults()
        self.workflow, self.is_controller = workflow, workflow.is_main_process
        if self.is_controller:
            os.environ[_NAME] = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
            workflow.register_envvars(_NAME)
        self.folder = LaunchDir(os.environ[_NAME])
        self.rules, self.executor = StockRules(workflow), Executor(self.folder)
        # In another workflow's folder, config/config.yaml is that workflow's.
        settings = read_config(config, from_file=not self.rules.are_a_module)
        self.request = Request(workflow, self.rules, settings)
        self.works: dict[str, Work] = {}  # by study
        self.packs: dict[str, Packs] = {}  # the jobs of each study whose table is asked for
        self.cluster_reasons: dict[str, str] = {}  # why it last ended or refused a job, by output
        if self.is_controller:
            atexit.register(shutil.rmtree, self.folder.path, ignore_errors=True)

    @plain_errors
    def runs(self, study: str, method: str = "") -> list[str]:
        """For a user's rules: return the names of a study's runs, or of those under one label."""
        plan = self.plan(study)
        if method and method not in plan.study.by_label:
            raise UserError(f"{plan.study.file} has no method '{method}'.")
        evaluations = Records(plan).ablations().evaluations
        found = (e for e in evaluations if not e.cv_fold_of and method in ("", e.spec.label))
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
                part = evaluations_in(self.request.config.part, plan)
                self.works[study] = Work(plan, *self.request.forced(plan), self.held(plan), part)
            else:
                retrain, rescore = self.folder.snapshot["forced"][study]
                self.works[study] = Work(plan, set(retrain), set(rescore), every_trial=True)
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

    @cached_property
    def covered(self) -> list[Work]:
        """Return the work of the studies that a target such as `all` stands for."""
        works = [self.work(name) for name in self.request.covered]
        if self.request.is_bare and not self.request.only_shows:
            atexit.register(self.request.list_left_out)  # no hook runs if nothing is to be done
        return works

    def readers_of(self, file: Path) -> list[Plan]:
        """Return the plans whose remaining work needs a store or pretrained weights."""
        return [work.plan for work in self.works.values() if file in work.files]
