"""Print the time and the disk that are left to spend, in a dry run and at the start of a launch.

The steps are timed in a separate process, so that the launch itself holds no GPU and survives a
method that crashes.
"""

import os
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from epidg.checks.estimate.cost import Estimate
from epidg.checks.estimate.sizes import expected_sizes
from epidg.core.files import Json
from epidg.core.wording import duration, join_truncated, size
from epidg.plan.part import evaluations_in
from epidg.plan.plan import Plan
from epidg.project import Config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.workflow.launch import Launch
from epidg.workflow.process import fork_server
from epidg.workflow.progress.terminal import say, say_once
from epidg.workflow.resources import Machine

BUDGET = 60  # seconds for timing all of a launch's methods. The rest then count as average ones.
TIME_LIMIT = 600  # seconds, after which the launch goes on without an estimate
SILENCE = 5  # seconds, after which the user is told what is going on


@dataclass
class _Question:
    """All that the timing process is given."""

    studies: list[tuple[Json, set[str], set[str]]]  # each snapshot, with its forced runs and scores
    config: Config
    machine: Machine
    environment: dict[str, str]
    answer_to: Connection


def announce_cost(launch: Launch) -> None:
    """Print the time and the disk that the launch's remaining work will take, if it has any."""
    works = [work for work in map(launch.work, launch.packs) if work.to_score]
    if not (works and launch.request.config.estimate):
        return
    studies = [(work.plan.snapshot(), set(work.retrain), set(work.rescore)) for work in works]
    answers, answer_to = Pipe(duplex=False)
    question = _Question(studies, launch.request.config, launch.machine, {**os.environ}, answer_to)
    process = fork_server.new_process(_answer, question, bool(launch.machine.gpus))
    process.start()
    answer_to.close()
    started = time.monotonic()
    try:
        while not answers.poll(0.2):
            if launch.executor.stopping:
                return
            if time.monotonic() - started > SILENCE:
                say_once("Timing a few steps, to say what this will cost...")
        say(answers.recv())
    except EOFError:
        say("The cost could not be estimated. `epidg check STUDY` says more.")
    finally:
        process.kill()
        process.join()
        answers.close()


def _answer(question: _Question) -> None:
    """In the timing process: estimate each study, and send back the text for the user."""
    signal.alarm(TIME_LIMIT)
    with open(os.devnull, "w") as nowhere:
        for stream in (1, 2):  # a method may print, and its failure is reported by its runs
            os.dup2(nowhere.fileno(), stream)
    os.environ.clear()
    os.environ.update(question.environment)
    machine, estimates, unknown = question.machine, [], []
    # A cluster's nodes cannot be timed from here, but the sizes of the files are the same.
    here = replace(machine, device="cpu") if machine.cluster else machine
    deadline = time.monotonic() + (0 if machine.cluster else BUDGET)
    for number, (snapshot, retrain, rescore) in enumerate(question.studies):
        plan = Plan.from_snapshot(snapshot, question.config)
        sizes = expected_sizes(plan)
        if not (plan.data.sample_kind.is_in_files or sizes.width):
            unknown.append(f"{plan.name}, whose data is of unknown size")
            continue
        # Until its search has ended, an ablation counts with the settings of the first trial.
        counted = set(map(id, Records(plan).ablations().evaluations))
        wanted = [e for e in evaluations_in(question.config.part, plan) if id(e) in counted]
        work = Work(plan, retrain, rescore, only=wanted, every_trial=True)
        budget = (deadline - time.monotonic()) / (len(question.studies) - number)
        estimates.append(Estimate(work, sizes, here, budget=budget))
    with suppress(BrokenPipeError):  # the launch has been stopped
        question.answer_to.send(summary(estimates, unknown, machine, question.config))


def summary(estimates: list[Estimate], unknown: list[str], machine: Machine, config: Config) -> str:
    """Add up the studies' estimates in a sentence. `unknown` names those that have none."""
    if not estimates:
        return f"There is no estimate of the cost of {join_truncated(unknown)}."
    files: dict[Path, float] = {}  # studies may share them
    for estimate in estimates:
        files.update(estimate.downloads | estimate.stores)
    disk = sum(files.values()) + sum(e.models + e.records for e in estimates)
    long_runs = [e for e in estimates if e.longest_run > 60 * config.checkpoint_minutes]
    disk += max((e.checkpoints for e in (estimates if machine.cluster else long_runs)), default=0)
    free = shutil.disk_usage(".").free
    on_disk = f"{size(disk)} of disk ({size(free)} free)"
    if machine.cluster:
        text = (
            f"Cost: about {on_disk}. The time depends on the nodes, and is shown once they train."
        )
    else:
        seconds = estimates[0].start_up + sum(e.seconds - e.start_up for e in estimates)
        text = f"Cost: about {duration(seconds)} on {machine.title}, and {on_disk}."
        unknown = [*unknown, *(part for estimate in estimates for part in estimate.left_out())]
    if unknown:
        text += f" Not counted: {'; '.join(dict.fromkeys(unknown))}."
    if disk > free:
        text += "\nWarning: the disk is too small. Make room, or set `keep_weights: first_seed`."
    return text
