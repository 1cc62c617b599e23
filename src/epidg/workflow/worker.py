"""Do jobs of a frozen plan, one after another, as `pool.py` sends them.

A failed run is recorded and the job goes on, so that the other runs finish and the table can show
the gap. The controller reads the reports, says what failed and sets the exit status. So a job
fails only if it was stopped or killed, which is when trying again helps.
"""

import gc
import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from epidg.errors import Unavailable, UserError
from epidg.files import fingerprint, write_text
from epidg.own_code import blame
from epidg.project import Config, study_files
from epidg.report import outputs, page
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.runs import coverage, stages
from epidg.runs.plan import Plan, Run
from epidg.runs.records import TRAINING, Records
from epidg.runs.scoring import Scorer
from epidg.runs.work import Inputs
from epidg.training import devices
from epidg.training.signals import Stopped, requests
from epidg.workflow import faults, sharing
from epidg.workflow.scratch import Problem, Reporter, Scratch

MAX_STALLS = 3
log = logging.getLogger("epidg")


def write_page(scratch: Scratch) -> None:
    """Studies of this launch appear as they were planned, and the others as they are now."""
    frozen = scratch.frozen
    config = Config.model_validate(frozen["config"])
    standings = [
        coverage.Standing(name, Plan.thawed(frozen["studies"][name], config))
        if name in frozen["studies"]
        else coverage.standing(name, config, frozen["accelerated"])
        for name in study_files()
    ]
    page.write([overview(standing) for standing in standings])


class Worker:
    def __init__(self, scratch: Scratch, key: str, threads: int) -> None:
        self.scratch, self.job, self.threads = scratch, scratch.jobs[key], threads
        self.progress = Reporter(scratch, key)
        self.config = Config.model_validate(scratch.frozen["config"])
        self.device = torch.device("cpu")

    def work(self) -> bool:
        """Whether the job's outputs are there."""
        job, report = self.job, self.progress.report
        reports = (self.scratch.report(key) for key in job.after)
        held_up = any(problem.blocks for r in reports if r for problem in r.problems)
        try:
            if job.rule == "page":
                write_page(self.scratch)
            elif job.rule == "table":
                outputs.write(Results(self._plan()))
            elif not held_up:
                plan = self._plan()
                self._give_up_if_stalled(plan)
                with self._device():
                    getattr(self, f"_{job.rule}")(plan)
        except Stopped:
            report.stopped = True
            self.progress.write()
            return False
        except Exception as error:
            problem = Problem(job.rule, self._reason(error), True, isinstance(error, Unavailable))
            report.problems.append(problem)
            if job.rule in ("download", "prepare", "features"):
                coverage.note_blocked(self._plan(), problem.reason)
        report.ended, report.run = True, ""
        self.progress.write()
        if job.rule in ("table", "page"):
            return not report.problems
        write_text(self.scratch.receipt(job.key), "")
        return True

    def _plan(self) -> Plan:
        return Plan.thawed(self.scratch.frozen["studies"][self.job.study], self.config)

    def _give_up_if_stalled(self, plan: Plan) -> None:
        """A job that is killed at the same place each time would use up all its retries."""
        records, report = Records(plan), self.progress.report
        runs = [plan.runs[id] for id in self.job.runs]
        files = [f for run in runs for f in (records.checkpoint(run), records.path(run).parent)]
        inputs = self._inputs(plan)
        for (network, domain), draw in product(inputs, plan.draws):
            files += [plan.prepared(network, domain, draw), plan.inputs(network, domain, draw)]
        found = fingerprint([file.exists() and file.stat().st_mtime_ns for file in files])
        report.stalls = report.stalls + 1 if found == report.found else 0
        report.found = found
        self.progress.write()
        if report.stalls < MAX_STALLS:
            return
        reason = f"It got no further in {MAX_STALLS} attempts. {faults.why_killed()}"
        if not report.run:
            raise UserError(reason)
        run = plan.runs[report.run]
        report.problems.append(Problem(run.id, reason))
        unscored = [evaluation.name for evaluation in records.unscored(run)]
        for name in [TRAINING] if self.job.rule == "train" else unscored:
            records.fail(run, name, reason)

    def _runs(self, plan: Plan) -> list[Run]:
        """Without those that failed in an earlier attempt."""
        failed = {problem.what for problem in self.progress.report.problems}
        return [plan.runs[id] for id in self.job.runs if id not in failed]

    @contextmanager
    def _device(self) -> Iterator[None]:
        devices.configure_cpu(self.threads)
        with ExitStack() as stack:
            if self.job.gpu:
                if gpus := self.scratch.frozen["gpus"]:
                    claim = (
                        self.scratch.path / ".gpus",
                        self.config.jobs_per_gpu,
                        not self.job.shares,
                    )
                    stack.enter_context(devices.claim_gpu(gpus, *claim))
                self.device = torch.device(devices.choose(self.config.device))
            yield

    def _inputs(self, plan: Plan) -> Inputs:
        networks = {trial.network_key: trial.network for trial in plan.study.every_trial()}
        return [(networks[key], domain) for key, domain in self.job.inputs]

    def _download(self, plan: Plan) -> None:
        stages.download(plan, self._inputs(plan), self.scratch.frozen["download"], self.progress)
        if models := [Records(plan).weights(run) for run in self._runs(plan)]:
            self.progress("pulling models with DVC", 0, 0)
            if failure := sharing.pull(models):  # only the scores that need them fail
                log.warning("`dvc pull` failed: %s", failure)

    def _prepare(self, plan: Plan) -> None:
        stages.prepare(plan, self._inputs(plan), self.threads, self.progress)

    def _features(self, plan: Plan) -> None:
        stages.features(plan, self._inputs(plan), self.device, self.progress)

    def _train(self, plan: Plan) -> None:
        records = Records(plan)
        for run in self._runs(plan):
            if run.id in self.progress.report.finished:
                continue
            with self._attempt(records, run, TRAINING):
                self.progress("starting", 0, 0)
                self.progress.write()  # if the job is killed, this says which run it was
                if self.job.force or not records.has_model(run):
                    options = self.config.checkpoint_minutes, self.config.tensorboard
                    with requests.deferred():
                        stages.train(plan, run, self.device, self.progress, *options)

    def _evaluate(self, plan: Plan) -> None:
        records, scorer = Records(plan), Scorer(plan, self.device)
        for done, run in enumerate(self._runs(plan)):
            for evaluation in (
                plan.evaluations_of[run.id] if self.job.force else records.unscored(run)
            ):
                needed = filter(None, (run, evaluation.partner))
                if not all(records.path(owner).exists() for owner in needed):
                    continue  # its training failed, and has said so
                with self._attempt(records, run, evaluation.name):
                    self.progress("scoring", done, len(self.job.runs))
                    scorer.evaluate(evaluation)

    @contextmanager
    def _attempt(self, records: Records, run: Run, name: str) -> Iterator[None]:
        report, started = self.progress.report, time.monotonic()
        report.run = run.id
        try:
            with records.locked(run):
                yield
            print(f"{run.id}: {name} is done", flush=True)
            report.finished[run.id] = time.monotonic() - started
        except Exception as error:
            report.problems.append(Problem(run.id, self._reason(error)))
            self.progress.write()
            records.fail(run, name, report.problems[-1].reason)

    def _reason(self, error: Exception) -> str:
        if isinstance(error, UserError):
            print(error, flush=True)
            return str(error)
        traceback.print_exc()
        unknown = f"{type(error).__name__}: {error} (more in {self.scratch.log(self.job.key)})"
        return faults.explain(error) or blame(error) or unknown


class _Notes(logging.Handler):
    """Everything goes to the job's log, and warnings to the terminal as well."""

    def __init__(self, progress: Reporter) -> None:
        super().__init__()
        self.progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), flush=True)
        if record.levelno >= logging.WARNING:
            self.progress.report.notes.append(record.getMessage())


def _no_breakpoint(*_: object, **__: object) -> None:
    caller = traceback.extract_stack()[-2]
    raise UserError(
        f"{caller.filename}:{caller.lineno}: breakpoint() has no terminal in a launch. Debug this "
        "run with `epidg train STUDY METHOD`, or remove the line."
    )


def do_job(receipt: str, threads: int, log_file: str) -> bool:
    with open(log_file, "a") as output:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(output.fileno(), stream.fileno())
    # Nothing of the last job may decide what this one reads or stores.
    stages.opened.cache_clear()
    torch.set_flush_denormal(False)
    launch, *key = Path(receipt).parts[-3:]
    worker = Worker(Scratch(launch), "/".join(key), threads)
    log.handlers = [_Notes(worker.progress)]
    return worker.work()


if __name__ == "__main__":
    gc.freeze()  # the imports' objects stay, and need not be searched again and again
    log.setLevel(logging.INFO)
    sys.breakpointhook = _no_breakpoint
    requests.listen()
    with Connection(int(sys.argv[1])) as pool, suppress(EOFError, ConnectionError, Stopped):
        while True:
            pool.send(do_job(*pool.recv()))
