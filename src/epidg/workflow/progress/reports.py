"""A job's tasks, and its report of how far it has come with them."""

from contextlib import suppress
from dataclasses import dataclass, field

from epidg.core.files import Json
from epidg.records.records import TRAINING, StoredRun


@dataclass(frozen=True)
class Task:
    """One call of a stage."""

    study: str  # The stage gets this study's plan, or the launch's folder if this is empty.
    arguments: Json = field(default_factory=dict)

    @property
    def run(self) -> str:
        """Return the id of the run that is trained or scored, or "" for any other stage."""
        return str(self.arguments.get("run_id", ""))

    @property
    def score(self) -> str:
        """Return the name of the score that is computed, or "" for any other stage."""
        return str(self.arguments.get("name", ""))


@dataclass
class Problem:
    """A failure that is reported to the user at the end of the launch."""

    what: str  # the run that failed, or else the stage
    reason: str
    unavailable: bool = False  # True if the data is not on disk and has no known source.


@dataclass
class Report:
    """A job's progress and problems. It is kept between attempts, so that a retry carries on."""

    output: str
    stage: str = ""
    study: str = ""
    state: str = "running"  # or ended, stopped (by a signal) or killed
    settled: int = 0  # how many of its tasks have finished or failed
    seconds: dict[str, float] = field(default_factory=dict)  # by trained run
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    exit_status: int | None = None  # of its last process. That of a signal is negative.
    # The remaining fields describe the current task.
    run: str = ""
    doing: str = "starting"
    done: int = 0
    total: int = 0
    pace: float = 0  # seconds for each unit of what it is doing, once that is known
    # For each attempt, the modification time of the checkpoint that it started from, or 0.
    attempts: list[int] = field(default_factory=list)

    @property
    def stalls(self) -> int:
        """Count the earlier attempts at the current task that ended with no new checkpoint.

        They are the ones that started from the same checkpoint as the current attempt.
        """
        return self.attempts.count(self.attempts[-1]) - 1

    def begin(self, task: Task) -> None:
        """Note the start of an attempt at this task, and reset the progress."""
        checkpoint = StoredRun(task.study, task.run).checkpoint
        self.attempts.append(checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0)
        self.state, self.run = "running", task.run
        self.doing, self.done, self.pace = "starting", 0, 0

    def succeed(self, task: Task, seconds: float) -> None:
        """Note that this task has finished, after this many seconds."""
        if task.run and not task.score:
            self.seconds[task.run] = seconds
        self.settled, self.attempts = self.settled + 1, []

    def fail(self, task: Task, reason: str, unavailable: bool = False) -> None:
        """Note that this task has failed. Store the reason with its run, for the table to show."""
        stored, name = StoredRun(task.study, task.run), task.score or TRAINING
        leaves_no_gap = task.arguments.get("force") and stored.record.with_stem(name).exists()
        if task.run and not leaves_no_gap:
            with suppress(OSError):  # the disk may be why it failed
                stored.fail(name, reason)
        self.problems.append(Problem(task.run or self.stage, reason, unavailable))
        self.settled, self.attempts = self.settled + 1, []
