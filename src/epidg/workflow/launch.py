"""One start of Snakemake: its studies, and what is left to do in each.

The controller is the Snakemake process that the user started. On a cluster, each job starts
Snakemake again, and reads the plans from the snapshot that the controller has saved.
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

_NAME = "EPIDG_LAUNCH"  # This environment variable tells a cluster job the name of its launch.


class Launch:
    """The state that all rules share: the plans, the remaining work and the machine."""

    on_planning: Callable[[], None]  # The controller sets this, and each input function calls it.

    @plain_errors
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        """Read the configuration, and set up the state that the rules share in one Snakemake call.

        The process that the user started names the launch's scratch folder, and deletes it at exit.
        A cluster job finds that folder through an environment variable.
        """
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
        if self.is_controller:
            atexit.register(shutil.rmtree, self.folder.path, ignore_errors=True)

    @plain_errors
    def runs(self, study: str, method: str = "") -> list[str]:
        """Return the names of a study's runs, for use in a user's own rules.

        If `method` is the label of one of the study's methods, return only that method's runs.
        """
        plan = self.plan(study)
        if method and method not in plan.study.by_label:
            raise UserError(f"{plan.study.file} has no method '{method}'.")
        evaluations = Records(plan).ablations().evaluations
        chosen = (e for e in evaluations if not e.cv_fold_of and method in ("", e.spec.label))
        return list(dict.fromkeys(e.run.id for e in chosen))

    def plan(self, study: str) -> Plan:
        """Return a study's plan. A cluster job gets it as it was when the launch started."""
        if self.is_controller or study not in self.folder.snapshot["studies"]:
            return self.request.plan(study)
        return self.folder.plan(study)

    @plain_errors
    def work(self, study: str) -> Work:
        """Return what this launch has to train and score for a study."""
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
        """Return the machine or the cluster that the jobs run on."""
        if self.is_controller:
            return self.request.machine
        return Machine.of_cluster(self.folder.config, self.folder.snapshot["scores_on_gpu"])

    @cached_property
    def orphans(self) -> dict[str, set[str]]:
        """Return the Slurm jobs that are still queued or running after their launch was killed.

        Each job's id maps to the fingerprints of the runs or the data that the job is making.
        """
        return orphans.alive()

    def held(self, plan: Plan) -> set[str]:
        """Return the ids of the plan's runs that must wait for a killed launch's Slurm jobs."""
        return orphans.held(plan, set().union(*self.orphans.values()))

    @cached_property
    def covered(self) -> list[Work]:
        """Return the remaining work of each study that a target such as `all` includes."""
        works = [self.work(name) for name in self.request.covered]
        if self.request.is_bare and not self.request.only_shows:
            # Snakemake calls none of its hooks when there is nothing to do.
            atexit.register(self.request.list_left_out)
        return works

    def readers_of(self, file: Path) -> list[Plan]:
        """Return the plans whose remaining work reads this store or file of pretrained weights."""
        return [work.plan for work in self.works.values() if file in work.files]
