"""What a launch was asked for: which studies, on what machine, and what to redo.

Everything is worked out on first use, because Snakemake knows its targets only after it has
parsed the rules.
"""

import os
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from epidg.errors import Unavailable
from epidg.plan.plan import Plan
from epidg.project import RESULTS, Config, study_file, study_files
from epidg.records.default_studies import BUILT_IN, StudyStatus, status_of
from epidg.records.disk import lack_of_room
from epidg.records.pending import Work
from epidg.workflow.progress import terminal
from epidg.workflow.resources import Machine
from epidg.workflow.snakemake_patches import StockRules


class Request:
    """Reads the studies, the machine and the forced rules from Snakemake's command line."""

    def __init__(self, workflow: Any, rules: StockRules, config: Config) -> None:
        """Keep Snakemake's workflow, to work out later which studies the user has asked for."""
        self._workflow, self._rules, self.config = workflow, rules, config
        self._statuses: dict[str, StudyStatus] = {}
        self.plans: dict[str, Plan] = {}  # by study, for those that a rule has asked about
        self.unnamed: set[str] = set()  # the studies that run although nobody named them
        self.is_bare = False  # True if the launch runs every study that this machine can run.

    @cached_property
    def _targets(self) -> list[str]:
        """Return the rules and files on the command line, with paths relative to the project."""
        return [os.path.relpath(target) for target in self._workflow.dag_settings.targets]

    @property
    def only_shows(self) -> bool:
        """Return True for `--dag`, `--summary`, `--report` and the like, which run no job."""
        return not self._workflow.execution_settings

    @cached_property
    def covered(self) -> list[str]:
        """Return the names of the studies that a target such as `all` includes.

        These are the studies that the user named. With the target `all` or no name, they are also
        all those that this machine can run and has room for.
        """
        matches = (re.match(rf"{RESULTS}/([^/]+)/", target) for target in self._targets)
        named = {study_file(name).stem for name in self.config.studies}
        self.is_bare = not named and self._rules.name("all") in self._targets
        named |= {match[1] for match in matches if match}
        if self._rules.name("built_in") in self._targets:
            named |= study_files().keys() & BUILT_IN
        self.is_bare |= not named
        if self.is_bare:
            self._add_unnamed(sorted(study_files().keys() - named))
        return sorted(named | self.unnamed)

    def _add_unnamed(self, names: list[str]) -> None:
        """Choose which of these studies to run although the user did not name them.

        Each one that this machine can run, and has the disk space for, is added to `unnamed`.
        """
        works: list[Work] = []
        for name in names:
            study = self.status(name)
            if study.error and not isinstance(study.error, Unavailable):
                raise study.error
            if study.plan and not study.left_out:
                work = Work(study.plan)
                if reason := lack_of_room([*works, work]):
                    self._statuses[name] = replace(study, left_out=reason)
                else:
                    works.append(work)
                    self.unnamed.add(name)

    def status(self, name: str) -> StudyStatus:
        """Return a study's plan, or the reason why it is left out or cannot be planned."""
        if name not in self._statuses:
            self._statuses[name] = status_of(name, self.config, self.accelerated)
        return self._statuses[name]

    def leave_out(self, name: str, reason: str) -> None:
        """Mark a study as left out, because its data turned out not to be available."""
        self._statuses[name] = replace(self.status(name), left_out=reason)

    def list_left_out(self) -> None:
        """Print the studies that this launch did not run."""
        statuses = map(self.status, study_files())
        terminal.list_left_out([s for s in statuses if s.left_out or s.name not in self.covered])

    def plan(self, name: str) -> Plan:
        """Return a study's plan, which is made only once in a launch."""
        if name not in self.plans:
            known = self._statuses[name].plan if name in self._statuses else None
            self.plans[name] = known or Plan.named(name, self.config)
            self._statuses[name] = StudyStatus(name, self.plans[name])
        return self.plans[name]

    def forced(self, plan: Plan) -> tuple[set[str], set[str]]:
        """Return the ids of the runs to train again, and of those to score again.

        They follow from Snakemake's options `--forcerun`, `--force` and `--forceall`.
        """
        settings = self._workflow.dag_settings
        forced = {*map(os.path.relpath, settings.forcerun)}
        forced.update(self._targets if settings.forcetargets else ())
        if settings.forceall or self._rules.name("train") in forced:
            return set(plan.runs), set(plan.runs)
        record = re.compile(f"{re.escape(str(plan.folder))}/records/(.+)/(.+)")
        matches = map(record.fullmatch, forced)
        files = [(match[1], match[2]) for match in matches if match]
        scores_all = self._rules.name("evaluate") in forced
        rescore = set(plan.runs) if scores_all else {run for run, _ in files}
        return {run for run, file in files if file == "run.json"}, rescore

    @cached_property
    def machine(self) -> Machine:
        """Return a description of the cluster or the computer on which the jobs will run.

        A computer's GPUs are also registered with Snakemake, as resources for jobs to ask for.
        """
        workflow = self._workflow
        if workflow.non_local_exec:
            return Machine.of_cluster(self.config, self._can_score_on_gpu())
        machine = Machine.here(workflow.resource_settings.cores or 1, self.config)
        if not machine.gpus:
            return machine
        if "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", machine.gpus)
        allowed = min(machine.gpus, max(1, int(workflow.global_resources["gpu"].value)))
        workflow.register_resource("gpu_slots", allowed * machine.jobs_per_gpu)
        return replace(machine, gpus=allowed)

    def _can_score_on_gpu(self) -> bool:
        """Return True if the cluster's profile lets a scoring job ask for a GPU.

        It does not if it gives `train` a partition of its own, and leaves `evaluate` in the default
        one, which may have no GPUs.
        """
        defaults = self._rules.default_resources()
        if "gpu_partition" in defaults or "slurm_partition" in self._rules.overrides("evaluate"):
            return True
        return "slurm_partition" not in self._rules.overrides("train")

    @property
    def accelerated(self) -> bool:
        """Return True if the jobs run on a cluster or on a CUDA GPU."""
        return self.machine.cluster or self.machine.device == "cuda"
