"""A launch's scratch folder, which the controller, its jobs and `epidg status` all read.

plan.json        the studies as they were at the start, so that later edits reach no job
packs.json       the runs or scores in each pack
progress/<job>   a job's report, which it rewrites as it goes
flags/           the outputs of the jobs that make no file of their own
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TypedDict, cast

from epidg.core import locks
from epidg.core.files import Json, fingerprint, read_json, write_json
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import SCRATCH, Config
from epidg.workflow.progress.reports import Problem, Report

LAUNCHES = SCRATCH / "launches"
LOCK = SCRATCH / "controller.lock"
_CURRENT = SCRATCH / "current.json"


@contextmanager
def sole_controller() -> Iterator[None]:
    """Hold the project's lock during the block. Raise UserError if another process has it.

    The lock is also released if this process is killed.
    """
    try:
        with locks.without_waiting(LOCK):
            yield
    except locks.Taken as holder:
        raise UserError(
            f"This project is already running, in {holder}. `epidg status` shows how far."
        ) from None


def is_project_locked() -> bool:
    """Return True if a launch, or a command such as `epidg clean`, holds the project's lock."""
    return locks.is_taken(LOCK)


class Snapshot(TypedDict):
    """What the controller decided at the start of a launch. It is stored in plan.json."""

    config: Json
    studies: dict[str, Json]  # each plan's snapshot
    forced: dict[str, list[list[str]]]  # by study: the runs to train again, and to score again
    training: dict[str, tuple[str, list[str]]]  # by a job's output: its study and its runs
    at_once: int  # how many training jobs run at a time, or 0 if a cluster decides
    accelerated: bool
    cluster: bool
    scores_on_gpu: bool
    device: str  # of the jobs that ask for a GPU


class LaunchDir:
    """Reads and writes the files in one launch's scratch folder."""

    def __init__(self, name: str) -> None:
        """Set the paths of the scratch folder of the launch called `name`, without creating it."""
        self.name, self.path = name, LAUNCHES / name
        self.flags = self.path / "flags"
        self._plans: dict[str, Plan] = {}

    @classmethod
    def running(cls) -> "LaunchDir | None":
        """Return the folder of the launch that is running now, or None."""
        if not (_CURRENT.exists() and is_project_locked()):
            return None
        folder = cls(read_json(_CURRENT)["launch"])
        return folder if (folder.path / "plan.json").exists() else None

    def save(self, snapshot: Snapshot) -> None:
        """Save the launch's plans, settings and grouping of runs into jobs, for its jobs to read.

        Also mark this launch as the current one, so that `epidg status` finds it.
        """
        self.save_packs()
        write_json(self.path / "plan.json", dict(snapshot))
        write_json(_CURRENT, {"launch": self.name})

    @cached_property
    def snapshot(self) -> Snapshot:
        """Return the plans and settings that were saved in plan.json when the launch started."""
        return cast(Snapshot, read_json(self.path / "plan.json"))

    @cached_property
    def config(self) -> Config:
        """Return the machine's settings as they were when the launch started."""
        return Config.model_validate(self.snapshot["config"])

    def plan(self, study: str) -> Plan:
        """Return the study's plan as it was when the launch started."""
        if study not in self._plans:
            self._plans[study] = Plan.from_snapshot(self.snapshot["studies"][study], self.config)
        return self._plans[study]

    @cached_property
    def packs(self) -> dict[str, list[tuple[str, str]]]:
        """Map the name of each pack (a job of several runs or scores) to the records it writes.

        Each record is a run's id and a score's name. The name is empty for training. Planning adds
        its new packs to this dict.
        """
        file = self.path / "packs.json"
        return read_json(file)["packs"] if file.exists() else {}

    def save_packs(self) -> None:
        """Write packs.json, which tells each job of several runs or scores which ones it has."""
        write_json(self.path / "packs.json", {"packs": self.packs})

    def report_of(self, output: str) -> Report | None:
        """Return the report of the job that makes this output, or None if it has written none."""
        return self.read(self.path / "progress" / fingerprint(output))

    def write(self, report: Report) -> None:
        """Save a job's report, in place of its earlier one."""
        write_json(self.path / "progress" / fingerprint(report.output), asdict(report))

    @staticmethod
    def read(file: Path) -> Report | None:
        """Return the report in this file, or None if the file cannot be opened."""
        try:
            content = read_json(file)
        except OSError:  # not there yet, or just replaced on a network file system
            return None
        content["problems"] = [Problem(**problem) for problem in content["problems"]]
        return Report(**content)
