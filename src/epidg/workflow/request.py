"""What a launch was asked for: which studies, on what machine, and what to redo.

All of it is lazy, because Snakemake knows its targets only after it has parsed the rules.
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
    def __init__(self, workflow: Any, rules: StockRules, config: Config) -> None:
        self._workflow, self._rules, self.config = workflow, rules, config
        self._statuses: dict[str, StudyStatus] = {}
        self.plans: dict[str, Plan] = {}  # of the studies that any rule has asked about
        self.unnamed: set[str] = set()  # those of them that nobody asked for by name
        self.is_bare = False  # whether it covers all that this machine can run

    @cached_property
    def _targets(self) -> list[str]:
        return [os.path.relpath(target) for target in self._workflow.dag_settings.targets]

    @property
    def only_shows(self) -> bool:
        """Return True for `--dag`, `--summary`, `--report` and the like, which run no job."""
        return not self._workflow.execution_settings

    @cached_property
    def covered(self) -> list[str]:
        """Return the studies of a target that names none, such as `all`."""
        found = (re.match(rf"{RESULTS}/([^/]+)/", target) for target in self._targets)
        named = {study_file(name).stem for name in self.config.studies}
        self.is_bare = not named and self._rules.name("all") in self._targets
        named |= {match[1] for match in found if match}
        if self._rules.name("built_in") in self._targets:
            named |= study_files().keys() & BUILT_IN
        self.is_bare |= not named
        works: list[Work] = []
        for name in sorted(study_files().keys() - named) if self.is_bare else ():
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
        return sorted(named | self.unnamed)

    def status(self, name: str) -> StudyStatus:
        if name not in self._statuses:
            self._statuses[name] = status_of(name, self.config, self.accelerated)
        return self._statuses[name]

    def leave_out(self, name: str, reason: str) -> None:
        """Drop a study that nobody has named, and whose data turned out not to be available."""
        self._statuses[name] = replace(self.status(name), left_out=reason)

    def list_left_out(self) -> None:
        statuses = map(self.status, study_files())
        terminal.list_left_out([s for s in statuses if s.left_out or s.name not in self.covered])

    def plan(self, name: str) -> Plan:
        if name not in self.plans:
            known = self._statuses[name].plan if name in self._statuses else None
            self.plans[name] = known or Plan.named(name, self.config)
            self._statuses[name] = StudyStatus(name, self.plans[name])
        return self.plans[name]

    def forced(self, plan: Plan) -> tuple[set[str], set[str]]:
        """Return the runs to train again, and those to score again."""
        settings = self._workflow.dag_settings
        words = {*map(os.path.relpath, settings.forcerun)}
        words.update(self._targets if settings.forcetargets else ())
        if settings.forceall or self._rules.name("train") in words:
            return set(plan.runs), set(plan.runs)
        found = (re.fullmatch(f"{re.escape(str(plan.folder))}/records/(.+)/(.+)", w) for w in words)
        files = [(match[1], match[2]) for match in found if match]
        scores_all = self._rules.name("evaluate") in words
        rescore = set(plan.runs) if scores_all else {run for run, _ in files}
        return {run for run, file in files if file == "run.json"}, rescore

    @cached_property
    def machine(self) -> Machine:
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
        """Return False if the profile moves only `train` to the GPUs' partition, by its rule."""
        defaults = self._rules.default_resources()
        if "gpu_partition" in defaults or "slurm_partition" in self._rules.overrides("evaluate"):
            return True
        return "slurm_partition" not in self._rules.overrides("train")

    @property
    def accelerated(self) -> bool:
        return self.machine.cluster or self.machine.device == "cuda"
