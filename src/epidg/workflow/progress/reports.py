"""A job's tasks, and its report of how far it has come with them."""

from contextlib import suppress
from dataclasses import dataclass, field

from epidg.core.files import Json
from epidg.records.records import TRAINING, StoredRun


@dataclass(frozen=True)
class Task:
    """One call of a stage."""

    study: str  # whose plan the stage is given. With none, it is given the launch's folder.
    arguments: Json = field(default_factory=dict)

    @property
    def run(self) -> str:
        return str(self.arguments.get("run_id", ""))

    @property
    def score(self) -> str:
        return str(self.arguments.get("name", ""))


@dataclass
class Problem:
    what: str  # a run, or else a stage
    reason: str
    unavailable: bool = False


@dataclass
class Report:
    """It outlives an attempt at the job, so that the next attempt carries on."""

    output: str
    stage: str = ""
    study: str = ""
    state: str = "running"  # or ended, stopped (by a signal) or killed
    settled: int = 0  # how many of its tasks have finished or failed
    seconds: dict[str, float] = field(default_factory=dict)  # by trained run
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    exit_status: int | None = None  # of its last process. That of a signal is negative.
    # The rest is of the present task.
    run: str = ""
    doing: str = "starting"
    done: int = 0
    total: int = 0
    pace: float = 0  # seconds for each unit of what it is doing, once that is known
    attempts: list[int] = field(default_factory=list)  # the checkpoint's time at the start of each

    @property
    def stalls(self) -> int:
        """Count the earlier attempts that started from the same checkpoint as this one."""
        return self.attempts.count(self.attempts[-1]) - 1

    def begin(self, task: Task) -> None:
        checkpoint = StoredRun(task.study, task.run).checkpoint
        self.attempts.append(checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0)
        self.state, self.run, self.doing, self.done, self.pace = (
            "running",
            task.run,
            "starting",
            0,
            0,
        )

    def succeed(self, task: Task, seconds: float) -> None:
        if task.run and not task.score:
            self.seconds[task.run] = seconds
        self.settled, self.attempts = self.settled + 1, []

    def fail(self, task: Task, reason: str, unavailable: bool = False) -> None:
        """Give the task up. The reason is stored too, so that the table can explain its gap."""
        stored, name = StoredRun(task.study, task.run), task.score or TRAINING
        leaves_no_gap = task.arguments.get("force") and stored.record.with_stem(name).exists()
        if task.run and not leaves_no_gap:
            with suppress(OSError):  # the disk may be why it failed
                stored.fail(name, reason)
        self.problems.append(Problem(task.run or self.stage, reason, unavailable))
        self.settled, self.attempts = self.settled + 1, []
