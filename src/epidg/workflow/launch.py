"""One start of Snakemake: the input functions and resources of the rules in `workflow/rules/`.

Records decide what is finished, not times of files, which do not travel with a project. So a
finished job's inputs are `ancient`, and one that must redo its output gets a new file.
"""

import atexit
import gc
import inspect
import os
import shlex
import signal
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient, report

from epidg.core.files import remove, write_text
from epidg.errors import UserError
from epidg.project import PAGE, SCRATCH, read_config, study_files
from epidg.report import stamps
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.runs.pending import Work
from epidg.runs.plan import Plan
from epidg.runs.records import Records
from epidg.workflow import engine, orphans, terminal
from epidg.workflow.controller import Controller
from epidg.workflow.jobs import MAX_JOBS, Job, StudyJobs, Task
from epidg.workflow.launch_dir import LaunchDir
from epidg.workflow.request import Request
from epidg.workflow.terminal import plain_errors

_NAME = "EPIDG_LAUNCH"  # tells a cluster's job, which parses the Snakefile again, whose it is
_OF_THE_RULE_TABLE = ("table.md", "figures/targets.png", "figures/curves.png")


class Launch:
    worker = f"{shlex.quote(sys.executable)} -m epidg.workflow.worker"

    @plain_errors
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        gc.freeze()  # the imports' objects stay, and need not be searched again and again
        self._workflow, self._controls = workflow, workflow.is_main_process
        if self._controls:
            os.environ[_NAME] = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
            workflow.register_envvars(_NAME)
        else:  # Slurm signals every process of a job, and this one is meant for the worker
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        self.folder = LaunchDir(os.environ[_NAME])
        self._request = Request(workflow, read_config(config))
        self.controller = Controller(workflow, self._request, self.folder, self.worker)
        self._studies: dict[str, StudyJobs] = {}
        self._resumed: dict[str, list[str]] = {}
        if self._controls:
            atexit.register(remove, self.folder.path)

    @plain_errors
    def runs(self, study: str, method: str = "") -> list[str]:
        """For a user's rules: the names of a study's runs, or of those under one label."""
        if self._controls or study not in self.folder.frozen["studies"]:
            plan = self._request.plan(study)
        else:
            plan = Plan.thawed(self.folder.frozen["studies"][study], self._request.config)
        if method and method not in plan.study.by_label:
            raise UserError(f"{plan.study.document.path} has no method '{method}'.")
        found = (e for e in plan.evaluations if not e.serves and method in ("", e.spec.label))
        return list(dict.fromkeys(e.run.id for e in found))

    # The rules that make one file each

    def stores(self, rule: str) -> Callable[[Any], list[str]]:
        return self._of_job(rule, lambda job: _flagged(job.stores, job.is_pending))

    def after(self, rule: str) -> Callable[[Any], list[str]]:
        return self._of_job(rule, self._after)

    def threads(self, rule: str) -> Callable[[Any], int]:
        return self._of_job(rule, lambda job: job.threads)

    def resources(self, rule: str) -> dict[str, Callable[[Any], int]]:
        return {
            "gpu": self._of_job(rule, lambda job: 0 if job.shares else job.gpu),  # whole ones
            "gpu_slots": self._of_job(rule, self._gpu_slots),
            "mem_mb": self._of_job(rule, lambda job: job.mem_mb),
            "runtime": self._of_job(rule, lambda job: job.minutes),
        }

    def run(self, output: list[str], threads: int, log: list[str]) -> None:
        self.controller.run(replace(self.folder.jobs[output[0]], threads=threads), log[0])

    def _after(self, job: Job) -> list[str]:
        again = self._controls and job.is_pending and os.path.exists(job.output)
        return _flagged([*job.after, self._now] if again else job.after, job.is_pending)

    def _gpu_slots(self, job: Job) -> int:
        """A GPU has one for each job that may share it. Only the controller counts them."""
        whole = self._request.machine.jobs_per_gpu if self._controls else 1
        return job.gpu * (1 if job.shares else whole)

    def _of_job(self, rule: str, value: Callable[[Job], Any]) -> Callable[[Any], Any]:
        def of_wildcards(wildcards: Any) -> Any:
            return value(self._job(rule, wildcards))

        # Snakemake looks at the signature each time, which takes longer than the call.
        vars(of_wildcards)["__signature__"] = inspect.signature(of_wildcards)
        return of_wildcards

    @plain_errors
    def _job(self, rule: str, wildcards: Any) -> Job:
        self._adapted  # noqa: B018
        output = str(self._workflow.get_rule(rule).output[0].apply_wildcards(wildcards))
        if output not in self.folder.jobs:
            found = self._find(rule, wildcards, output)
            if not (found or os.path.exists(output)):
                raise UserError(f"No study plans {output}. `snakemake --summary` lists the files.")
            self.folder.jobs[output] = found or Job(rule, "", output, [])
        return self.folder.jobs[output]

    def _find(self, rule: str, wildcards: Any, output: str) -> Job | None:
        if rule not in ("train", "evaluate"):
            owners = [study for study in self._studies.values() if output in study.data]
            # A study that needs fewer domains is less likely to fail to download them.
            owner = min(owners, key=lambda study: len(study.plan.domains), default=None)
            return owner.data[output] if owner else None
        study, id = self._study(wildcards.study), "/".join(Path(output).parts[-4:-1])
        if rule == "train":
            return study.training(study.plan.runs[id]) if id in study.plan.runs else None
        planned = study.plan.evaluations_of.get(id, [])
        return next((study.scoring(e) for e in planned if e.name == wildcards.score), None)

    # The rules that collect

    @plain_errors
    def tables(self, wildcards: Any) -> list[str]:
        return [str(study.plan.folder / "table.md") for study in self._covered]

    @plain_errors
    def prepared(self, wildcards: Any) -> list[str]:
        """Without a frozen network's features, which need a GPU and no network."""
        jobs = (job for study in self._covered for job in study.data.values())
        return [job.output for job in jobs if job.is_pending and job.stage != "features"]

    @plain_errors
    def scores(self, wildcards: Any) -> list[str]:
        study = self._study(wildcards.study)
        plan, records, results = study.plan, Records(study.plan), Results(study.plan)
        if plan.name not in self.controller.tables:
            self.controller.tables.append(plan.name)
            terminal.announce(study.work, len(self._held(plan)))
        self._add(
            [*study.pending, Job("table", plan.name, str(plan.folder / "table.md"), [Task()])]
        )
        stale = study.pending or results.damaged or not stamps.is_current(results)
        files = [job.output for job in study.pending if job.stage == "evaluate"]
        # To plan the jobs of finished runs only takes time, unless the graph is to be shown.
        if self._only_shows or (stale and len(plan.evaluations) <= MAX_JOBS):
            finished = (e for e in plan.evaluations if e.run.id not in study.work.to_score)
            files += {
                str(records.path(e.run, e.name)) for e in finished if records.has(e.run, e.name)
            }
        return _flagged([*sorted(files), self._now], bool(stale))

    @plain_errors
    def left_by_orphans(self, checkpoint: Any, wildcards: Any) -> list[str]:
        """Once the jobs of an earlier launch have ended: what they have left undone."""
        study = self._study(wildcards.study)
        if not self._held(study.plan):
            return []
        waited = checkpoint.get().output
        if study.plan.name not in self._resumed:
            work = Work(study.plan, held=study.work.to_score)
            rest = StudyJobs(work, self._request.machine, self.folder.path / "packs")
            self._add([*rest.data.values(), *rest.pending])
            self._studies[f"{study.plan.name}/rest"] = rest
            self._resumed[study.plan.name] = [job.output for job in rest.pending]
            self.folder.save_jobs()
        return [*waited, *self._resumed[study.plan.name]]

    @plain_errors
    def page_inputs(self, wildcards: Any) -> list[str]:
        tables = self.tables(wildcards)
        self._add([Job("page", PAGE.name, str(PAGE), [Task()])])
        studies = [overview(self._request.status(name)) for name in study_files()]
        return tables + _flagged([self._now], not stamps.page_is_current(studies))

    def further_files(self, wildcards: Any) -> list[str]:
        """For `--report`: the tables and figures that only some studies have."""
        plans = [study.plan for study in self._covered] if self._only_shows else []
        return [
            report(ancient(str(plan.folder / name)), category=plan.name)
            for plan in plans
            for name in stamps.written(plan)
            if name.endswith((".md", ".png")) and name not in _OF_THE_RULE_TABLE
            if (plan.folder / name).exists()
        ]

    @property
    def _only_shows(self) -> bool:
        """As with `--dag`, `--summary` and `--report`."""
        return not self._workflow.execution_settings

    @cached_property
    def _covered(self) -> list[StudyJobs]:
        studies = [self._study(name) for name in self._request.covered]
        if self._request.is_bare and not self._only_shows:
            atexit.register(self.controller.list_left_out)  # no hook runs if nothing is to be done
        return studies

    def _study(self, name: str) -> StudyJobs:
        self._adapted  # noqa: B018
        if name not in self._studies:
            plan = self._request.plan(name)
            work = Work(plan, *self._request.forced(plan), self._held(plan))
            self._studies[name] = StudyJobs(work, self._request.machine, self.folder.path / "packs")
            self.controller.studies.append(self._studies[name])
        return self._studies[name]

    def _held(self, plan: Plan) -> set[str]:
        return {run for job in self.controller.orphans.values() for run in orphans.held(plan, job)}

    def _add(self, jobs: list[Job]) -> None:
        for job in jobs:
            self.folder.jobs.setdefault(job.output, job)

    @cached_property
    def _adapted(self) -> None:
        engine.adapt(self._workflow, self.folder)

    @cached_property
    def _now(self) -> str:
        """A file that is newer than any output, and has another checksum than the last time."""
        write_text(SCRATCH / "planned", self.folder.name)
        return str(SCRATCH / "planned")


def _flagged(inputs: list[str], pending: bool) -> list[str]:
    return inputs if pending else list(map(ancient, inputs))
