"""A launch's scratch folder, through which its jobs and `epidg status` know of it.

plan.json        the studies as they were at the start, so that later edits reach no job
jobs.json        the jobs
progress/<job>   rewritten by each job as it goes
packs/           a flag for each pack that has ended
"""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from epidg.core.files import Json, fingerprint, read_json, write_json
from epidg.errors import UserError
from epidg.project import SCRATCH
from epidg.workflow.jobs import Job, Task

LAUNCHES = SCRATCH / "launches"
LOCK = SCRATCH / "controller.lock"
_CURRENT = SCRATCH / "current.json"


def sole_controller() -> AbstractContextManager[object]:
    """Take the project's lock, which dies with this process. `with` releases it sooner."""
    LOCK.parent.mkdir(parents=True, exist_ok=True)
    try:  # `epidg status` takes it for an instant
        return FileLock(LOCK, thread_local=False).acquire(timeout=1)
    except Timeout:
        raise UserError("This project is already running: `epidg status` shows how far.") from None


@dataclass
class Problem:
    what: str  # a run, or else a stage
    reason: str
    unavailable: bool = False


@dataclass
class Report:
    """How far a job is. It outlives an attempt, so that the next one carries on."""

    output: str
    run: str = ""
    doing: str = "starting"
    done: int = 0
    total: int = 0
    pace: float = 0  # seconds for each unit of what it is doing, once that is known
    notes: list[str] = field(default_factory=list)
    settled: int = 0  # how many of its tasks have finished or failed
    seconds: dict[str, float] = field(default_factory=dict)  # by finished run
    problems: list[Problem] = field(default_factory=list)
    attempts: list[int] = field(default_factory=list)  # the checkpoint's time at each, of this task
    state: str = "running"  # or ended, stopped (by a signal) or killed


class LaunchDir:
    def __init__(self, name: str) -> None:
        self.name, self.path = name, LAUNCHES / name
        self.cluster_reasons: dict[str, str] = {}  # why it last ended or refused a job, by output

    @classmethod
    def running(cls) -> "LaunchDir | None":
        """That of the controller which is alive now."""
        if not _CURRENT.exists():
            return None
        try:
            with FileLock(LOCK, timeout=0):
                return None
        except Timeout:
            folder = cls(read_json(_CURRENT)["launch"])
            return folder if (folder.path / "jobs.json").exists() else None

    def freeze(self, content: Json) -> None:
        write_json(self.path / "plan.json", content)
        self.save_jobs()
        write_json(_CURRENT, {"launch": self.name})

    @cached_property
    def frozen(self) -> Json:
        return read_json(self.path / "plan.json")

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """By their outputs. The controller adds to them."""
        file = self.path / "jobs.json"
        return {
            job["output"]: Job(**job | {"tasks": [Task(**task) for task in job["tasks"]]})
            for job in (read_json(file)["jobs"] if file.exists() else [])
        }

    def save_jobs(self) -> None:
        write_json(self.path / "jobs.json", {"jobs": [asdict(job) for job in self.jobs.values()]})

    def report_file(self, output: str) -> Path:
        return self.path / "progress" / fingerprint(output)

    def write(self, report: Report) -> None:
        write_json(self.report_file(report.output), asdict(report))

    @staticmethod
    def read(file: Path) -> Report | None:
        try:
            content = read_json(file)
        except OSError:  # not there yet, or just replaced on a network file system
            return None
        content["problems"] = [Problem(**problem) for problem in content["problems"]]
        return Report(**content)
