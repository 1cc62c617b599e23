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

BUDGET = 60  # seconds for timing a launch's methods. Those that are left count as average ones.
TIME_LIMIT = 600  # seconds, after which the launch goes on without an estimate
SILENCE = 5  # seconds, after which the user is told what is going on


@dataclass
class Remaining:
    """A launch's remaining work and its machine, in a form that another process can be sent."""

    studies: list[tuple[Json, set[str], set[str]]]  # each snapshot, with its forced runs and scores
    config: Config
    machine: Machine
    is_dry_run: bool  # then the real launch still has to start, and that takes time too


def announce_cost(launch: Launch) -> None:
    """Print the time and the disk that the launch's remaining work will take, if it has any."""
    works = [work for work in map(launch.work, launch.packs) if work.to_score]
    if not (works and launch.request.config.estimate):
        return
    studies = [(work.plan.snapshot(), set(work.retrain), set(work.rescore)) for work in works]
    answers, answer_to = Pipe(duplex=False)
    remaining = Remaining(studies, launch.request.config, launch.machine, launch.workflow.dryrun)
    question = remaining, dict(os.environ), answer_to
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


def _answer(question: tuple[Remaining, dict[str, str], Connection]) -> None:
    """Estimate the time and disk space of the remaining work, and send the text through a pipe.

    This runs in a separate process, with its output hidden and with a time limit. `question` holds
    the work, the environment variables to use, and the pipe.
    """
    remaining, environment, answer_to = question
    signal.alarm(TIME_LIMIT)
    with open(os.devnull, "w") as nowhere:
        for stream in (1, 2):  # a method may print, and its failure is reported by its runs
            os.dup2(nowhere.fileno(), stream)
    os.environ.clear()
    os.environ.update(environment)
    with suppress(BrokenPipeError):  # the launch has been stopped
        answer_to.send(describe_cost(remaining))


def describe_cost(remaining: Remaining) -> str:
    """Time the remaining work, and return a sentence on the time and the disk that it will take."""
    machine = remaining.machine
    estimates, not_counted = _estimates(remaining)
    if not estimates:
        return f"There is no estimate of the cost of {join_truncated(not_counted)}."
    disk, free = _disk(estimates, remaining), shutil.disk_usage(".").free
    on_disk = f"{size(disk)} of disk ({size(free)} free)"
    if machine.cluster:
        text = (
            f"Cost: about {on_disk}. The time depends on the nodes, and is shown once they train."
        )
    else:
        seconds = sum(estimate.seconds for estimate in estimates) + estimates[0].page
        if remaining.is_dry_run:
            seconds += estimates[0].start_up
        text = f"Cost: about {duration(seconds)} on {machine.title}, and {on_disk}."
        not_counted += [part for estimate in estimates for part in estimate.left_out()]
    if not_counted:
        text += f" Not counted: {'; '.join(dict.fromkeys(not_counted))}."
    if disk > free:
        text += "\nWarning: the disk is too small. Make room, or set `keep_weights: first_seed`."
    return text


def _estimates(remaining: Remaining) -> tuple[list[Estimate], list[str]]:
    """Return an estimate of time and disk space for each study that has work left.

    Also return a phrase for each study that cannot be estimated, because its data's size is
    unknown.
    """
    machine, budget = remaining.machine, BUDGET
    if machine.cluster:  # its nodes cannot be timed from here, but the files' sizes are the same
        machine, budget = replace(machine, device="cpu"), 0
    deadline = time.monotonic() + budget
    estimates, unknown = [], []
    for number, (snapshot, retrain, rescore) in enumerate(remaining.studies):
        plan = Plan.from_snapshot(snapshot, remaining.config)
        sizes = expected_sizes(plan)
        if not (plan.data.sample_kind.is_in_files or sizes.width):
            unknown.append(f"{plan.name}, whose data is of unknown size")
            continue
        # Until its search has ended, an ablation counts with the settings of the first trial.
        counted = set(map(id, Records(plan).ablations().evaluations))
        wanted = [e for e in evaluations_in(remaining.config.part, plan) if id(e) in counted]
        work = Work(plan, retrain, rescore, only=wanted, every_trial=True)
        share = (deadline - time.monotonic()) / (len(remaining.studies) - number)
        estimates.append(Estimate(work, sizes, machine, budget=share))
    return estimates, unknown


def _disk(estimates: list[Estimate], remaining: Remaining) -> float:
    """Return the bytes that these studies will write. Data that they share is counted once."""
    data: dict[Path, float] = {}
    checkpoints = 0.0
    for estimate in estimates:
        data.update(estimate.downloads | estimate.stores)
        is_long = estimate.longest_run > 60 * remaining.config.checkpoint_minutes
        if is_long or remaining.machine.cluster:
            checkpoints = max(checkpoints, estimate.checkpoints)
    return sum(data.values()) + checkpoints + sum(e.models + e.records for e in estimates)
