"""Where each study stands. The page and `epidg status` both show this."""

from dataclasses import dataclass

from epidg.core.files import Json
from epidg.errors import UserError
from epidg.records.default_studies import BUILT_IN, STOCK_STUDIES, StudyStatus, blocked
from epidg.report.results import Results


@dataclass(frozen=True)
class Overview:
    """A study's state, the reason for it, and the command that would finish the study."""

    name: str
    state: str  # done, failed, unfinished, left out or invalid
    reason: str
    command: str
    results: Results | None

    @property
    def origin(self) -> str:
        """Return "own" for the user's study, and "stock" or "demonstration" for one from epidg."""
        reads_own_data = self.results and not isinstance(self.results.study.source, str)
        if reads_own_data or self.name not in STOCK_STUDIES:
            return "own"
        return "demonstration" if self.name in BUILT_IN else "stock"

    def counts(self, running: frozenset[str] = frozenset()) -> Json:
        """Count the study's runs by their state. `running` holds the ids of those in progress."""
        if not self.results:
            return dict.fromkeys(("total", "done", "running", "failed", "waiting"), 0)
        unfinished = {o.evaluation.run.id for o in self.results.outcomes if not o.score}
        active = unfinished & running
        failed = self.results.failures.keys() - active
        total = len(self.results.ablations.runs)
        return {
            "total": total,
            "done": total - len(unfinished),
            "running": len(active),
            "failed": len(failed),
            "waiting": len(unfinished) - len(active) - len(failed),
        }


def overview(standing: StudyStatus) -> Overview:
    """Read a study's records, and return an overview with its state and the reason for it.

    The state is "done", "unfinished", "failed", "left out" or "invalid".
    """

    def state(name: str, reason: str = "", results: Results | None = None) -> Overview:
        """Return the study's Overview with the state `name`, such as "done" or "failed"."""
        return Overview(standing.name, name, reason, standing.command, results)

    if standing.plan is None:
        return state(
            "left out" if standing.left_out else "invalid", str(standing.error or standing.left_out)
        )
    try:
        results = Results(standing.plan)
    except UserError as error:
        return state("invalid", str(error))
    if results.complete:
        return state("done", "", results)
    if results.failures:
        return state("failed", next(iter(results.failures.values())), results)
    if standing.left_out:
        return state("left out", standing.left_out, results)
    reason = blocked(standing.plan)
    return state("failed" if reason else "unfinished", reason, results)
