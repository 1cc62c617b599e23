"""Do tasks of a frozen plan, one after another, as `pool.py` sends them."""

import gc
import logging
import os
import sys
import time
import traceback
from contextlib import suppress
from functools import cache, lru_cache
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from epidg.core.files import Json
from epidg.core.own_code import user_traceback
from epidg.errors import Unavailable, UserError
from epidg.project import Config, study_files
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.runs import reuse, stages
from epidg.runs.default_studies import StudyStatus, status_of
from epidg.runs.pending import Input
from epidg.runs.plan import Plan
from epidg.runs.records import Records
from epidg.runs.scoring import Scorer
from epidg.sharing import pointers
from epidg.training import devices
from epidg.training.signals import Stopped, requests
from epidg.workflow import faults
from epidg.workflow.jobs import Job
from epidg.workflow.launch_dir import LaunchDir

log = logging.getLogger("epidg")
_folder = cache(LaunchDir)


@cache
def _plan(folder: LaunchDir, study: str) -> Plan:
    config = Config.model_validate(folder.frozen["config"])
    return Plan.thawed(folder.frozen["studies"][study], config)


_scorer = lru_cache(maxsize=1)(Scorer)  # it keeps the last model, for the run's next target


def write_tables(results: Results) -> None:
    from epidg.report import outputs  # which imports pandas and matplotlib

    outputs.write(results)


def write_page(folder: LaunchDir) -> None:
    """Studies of this launch appear as they were planned, and the others as they are now."""
    from epidg.report.html import page

    config = Config.model_validate(folder.frozen["config"])
    studies = [
        StudyStatus(name, _plan(folder, name))
        if name in folder.frozen["studies"]
        else status_of(name, config, folder.frozen["accelerated"])
        for name in study_files()
    ]
    page.write([overview(study) for study in studies])


class Reporter(logging.Handler):
    """Tells the pool of progress and warnings. Called as a `Progress`."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection
        self._now: Json = {"doing": "", "done": 0}
        self._from, self._since, self._sent = 0, 0.0, 0.0
        self._notes: list[str] = []

    def __call__(self, what: str, done: int, total: int) -> None:
        now, before = time.monotonic(), self._now
        if changed := what != before["doing"] or done < before["done"]:
            self._since, self._from = now, done
        pace = (now - self._since) / (done - self._from) if done > self._from else 0
        self._now = {"doing": what, "done": done, "total": total, "pace": pace}
        if changed or now - self._sent > 1:
            self.send()

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), flush=True)
        if record.levelno >= logging.WARNING:
            self._notes.append(record.getMessage())

    def send(self, **outcome: object) -> None:
        self._sent, notes, self._notes = time.monotonic(), self._notes, []
        try:
            self._connection.send({"progress": self._now, "notes": notes, **outcome})
        except ConnectionError:  # the controller has died
            raise Stopped from None


def do_task(folder: LaunchDir, job: Job, progress: Reporter) -> None:
    if job.stage == "page":
        return write_page(folder)
    plan, [task] = _plan(folder, job.study), job.tasks
    if job.stage == "table":
        return write_tables(Results(plan))
    config, records = Config.model_validate(folder.frozen["config"]), Records(plan)
    device = torch.device(devices.choose(config.device) if job.gpu else "cpu")
    devices.configure_cpu(job.threads)
    networks = {t.network_key: t.network for t in plan.study.every_trial()} if task.inputs else {}
    inputs = [Input(networks[key], domain, draw) for key, domain, draw in task.inputs]
    if job.stage == "download":
        stages.download(plan, inputs, job.study in folder.frozen["may_download"], progress)
        if task.to_pull:
            progress("pulling models with DVC", 0, 0)
            if failure := pointers.pull(list(map(Path, task.to_pull))):
                log.warning("`dvc pull` failed: %s", failure)  # only the scores that need them fail
    elif job.stage == "pretrained":
        stages.fetch_weights(plan, inputs, progress)
    elif job.stage == "prepare":
        stages.prepare(plan, inputs, job.threads, progress)
    elif job.stage == "features":
        stages.features(plan, inputs, device, progress)
    elif job.stage == "train":
        _scorer.cache_clear()  # its model would take room, and may be the one that is replaced
        run, options = plan.runs[task.run], (config.checkpoint_minutes, config.tensorboard)
        with records.locked(run):
            if task.force or not (records.has_model(run) or reuse.copy_run(plan, run)):
                with requests.deferred():
                    stages.train(plan, run, device, progress, *options)
    else:
        [evaluation] = [e for e in plan.evaluations_of[task.run] if e.name == task.score]
        if not all(records.has(run) for run in (evaluation.run, evaluation.partner) if run):
            return None  # its training failed in a pack, and has said so
        progress("scoring", 0, 0)
        with records.locked(evaluation.run, task.score):
            if task.force or not (
                records.is_scored(evaluation) or reuse.copy_score(plan, evaluation)
            ):
                _scorer(plan, device).evaluate(evaluation)
    return print(*filter(None, [task.run, task.score or job.stage, "is done"]), flush=True)


def _failure(error: Exception, log_file: str) -> Json:
    if isinstance(error, UserError):
        print(reason := str(error), flush=True)
    else:
        traceback.print_exc()
        unknown = f"{type(error).__name__}: {error} (more in {log_file})"
        reason = faults.explain(error) or user_traceback(error) or unknown
    return {"result": "failed", "reason": reason, "unavailable": isinstance(error, Unavailable)}


def _no_breakpoint(*_: object, **__: object) -> None:
    caller = traceback.extract_stack()[-2]
    raise UserError(
        f"{caller.filename}:{caller.lineno}: breakpoint() has no terminal in a launch. Debug this "
        "run with `epidg train STUDY METHOD`, or remove the line."
    )


def _serve(connection: Connection) -> None:
    launch, job, log_file = connection.recv()
    with open(log_file, "a") as output:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(output.fileno(), stream.fileno())
    # Nothing of the last task may decide what this one reads or stores.
    stages.opened.cache_clear()
    torch.set_flush_denormal(False)
    log.handlers = [reporter := Reporter(connection)]
    try:
        do_task(_folder(launch), job, reporter)
        outcome: Json = {"result": "done"}
    except Stopped:
        outcome = {"result": "stopped"}
    except Exception as error:
        outcome = _failure(error, log_file)
    torch.cuda.empty_cache()
    reporter.send(**outcome)


if __name__ == "__main__":
    gc.freeze()  # the imports' objects stay, and need not be searched again and again
    log.setLevel(logging.INFO)
    sys.breakpointhook = _no_breakpoint
    requests.listen()
    with Connection(int(sys.argv[1])) as pool, suppress(EOFError, ConnectionError, Stopped):
        while True:
            _serve(pool)
