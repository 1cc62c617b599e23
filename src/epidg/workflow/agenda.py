"""What a launch was asked for, and the jobs that this takes.

All of it is lazy, because Snakemake knows its targets only after it has parsed the rules.
"""

import atexit
import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from epidg.errors import Unavailable
from epidg.files import remove, write_text
from epidg.project import PAGE, RESULTS, Config, study_files
from epidg.runs import coverage
from epidg.runs.coverage import Standing
from epidg.runs.plan import Plan
from epidg.workflow import orphans, terminal
from epidg.workflow.jobs import Job, Machine, jobs_for
from epidg.workflow.scratch import Scratch


class Agenda:
    def __init__(self, workflow: Any, config: Config, scratch: Scratch) -> None:
        self._workflow, self.config, self.scratch = workflow, config, scratch
        self._standings: dict[str, Standing] = {}
        self.unavailable: list[Standing] = []  # studies whose data turned out not to be had

    @cached_property
    def targets(self) -> list[str]:
        return [os.path.relpath(target) for target in self._workflow.dag_settings.targets]

    @cached_property
    def named(self) -> list[str]:
        found = (re.match(rf"{RESULTS}/([^/]+)/", target) for target in self.targets)
        names = [match[1] for match in found if match]
        if "built_in" in self.targets:
            names += [name for name in coverage.BUILT_IN if name in study_files()]
        return sorted(set(names))

    @property
    def bare(self) -> bool:
        return "all" in self.targets or not self.named

    @cached_property
    def machine(self) -> Machine:
        workflow, wanted = self._workflow, self.config.device
        if workflow.non_local_exec:  # the submitting host's own devices say nothing about the nodes
            return Machine(4, 0, "cpu" if wanted == "cpu" else "cuda", True, self.config.resources)
        machine = Machine.here(workflow.resource_settings.cores or 1, self.config)
        if not machine.gpus:
            return machine
        if "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", machine.gpus)
        allowed = min(machine.gpus, max(1, int(workflow.global_resources["gpu"].value)))
        workflow.register_resource("gpu_slots", allowed * machine.jobs_per_gpu)
        return replace(machine, gpus=allowed)

    @property
    def accelerated(self) -> bool:
        return self.machine.cluster or self.machine.device == "cuda"

    def standing(self, name: str) -> Standing:
        if name not in self._standings:
            named = name in self.named
            self._standings[name] = coverage.standing(name, self.config, self.accelerated, named)
        return self._standings[name]

    @cached_property
    def plans(self) -> dict[str, Plan]:
        plans = {}
        for name in sorted({*self.named, *(study_files() if self.bare else ())}):
            study = self.standing(name)
            if study.error and (name in self.named or not isinstance(study.error, Unavailable)):
                raise study.error
            if study.plan and (name in self.named or not study.left_out):
                plans[name] = study.plan
        if self.bare:
            atexit.register(self.list_left_out)  # no hook runs when there is nothing to do
        return plans

    @cached_property
    def forced(self) -> set[str]:
        settings = self._workflow.dag_settings
        return {"train"} if settings.forceall else set(settings.forcerun)

    @cached_property
    def orphans(self) -> dict[str, Job]:
        """Those whose work this launch needs."""
        return {
            id: job
            for id, job in orphans.alive().items()
            if any(orphans.held(plan, job) for plan in self.plans.values())
        }

    @property
    def about_orphans(self) -> str:
        return orphans.about(self.orphans)

    @cached_property
    def jobs(self) -> dict[str, Job]:
        jobs = [Job(PAGE.name, "page")]
        for plan in self.plans.values():
            held = {run for job in self.orphans.values() for run in orphans.held(plan, job)}
            if needed := jobs_for(plan, self.machine, self.forced, held):
                terminal.announce(plan, needed, len(held))
            jobs += [*needed, Job(plan.name, "table")]
        atexit.register(remove, self.scratch.path)
        return {job.key: job for job in jobs}

    @cached_property
    def newer(self) -> str:
        """A file newer than any table: the one way to tell Snakemake that a table is stale."""
        marker: Path = self.scratch.path / "planned"
        write_text(marker, "")
        return str(marker)

    def list_left_out(self) -> None:
        others = [self.standing(name) for name in study_files() if name not in self.plans]
        terminal.list_left_out(self.unavailable + others)
