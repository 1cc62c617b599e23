"""Which studies `epidg run` takes when none is named, and why it leaves out the others.

The "bare command" is `epidg run` or `snakemake` without a study's name.
"""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum

from epidg.core.files import fingerprint, read_json, write_json
from epidg.core.wording import plural
from epidg.errors import Unavailable, UserError
from epidg.plan.plan import Plan
from epidg.project import RESULTS, SCRATCH, Config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.study.study import Study

BUILT_IN = ("colored_digits", "glyphs", "packaged_digits", "rotated_mnist")
CPU_SIZED = (
    "decathlon_small",
    "digits_ablations_small",
    "digits_small",
    "ixmas_360",
    "office_caltech",
    "pacs_dinov2",
    "pacs_small",
)
PAPERS = (
    *("decathlon", "ixmas", "pacs_alexnet", "pacs_resnet18", "vlcs"),
    *("cifar10c", "digits", "domainnet", "pacs_single"),
    *("colored_mnist", "rotated_mnist_lenet", "dsads"),
    *("ixmas_clips", "flowers", "readmission"),
)
BY_NAME = tuple(
    f"domainbed_{name}" for name in ("domainnet", "office_home", "pacs", "terra_incognita", "vlcs")
)
STOCK_STUDIES = BUILT_IN + CPU_SIZED + PAPERS + BY_NAME
_STOCK = "A stock benchmark, which runs when it is named."


class Lack(Enum):
    """What a study that is left out lacks. The values are the headings of the launch's list."""

    GPU = "Need a GPU"
    DOWNLOAD = "Need a download, which starts when you name them"
    DATA = "Need data that is not here, or room for it"
    NAME = "Run only when you name them"


@dataclass(frozen=True)
class StudyStatus:
    """A study with its plan, or with the reason why it has none or is left out."""

    name: str
    plan: Plan | None
    error: UserError | None = None  # why there is no plan, unless none is needed
    left_out: str = ""  # why the bare command does not run it
    lack: Lack = Lack.DATA  # the kind of that reason

    @property
    def command(self) -> str:
        """Return the command that runs this study."""
        return f"epidg run {self.name}"


def status_of(name: str, config: Config, accelerated: bool, named: bool = False) -> StudyStatus:
    """Return a study's plan, and whether `epidg run` without a study's name would run it here.

    If it would not, or the study cannot be planned, the status says why. `accelerated` says that
    there is a CUDA GPU or a cluster to train on. With `named`, even a stock study that runs only on
    request is planned.
    """
    try:
        # Planning the thousands of runs of those in BY_NAME would slow every command down.
        by_name = BY_NAME if config.start_stock_studies else STOCK_STUDIES
        unstarted = name in by_name and not (named or (RESULTS / name).exists())
        if unstarted and isinstance(Study.named(name, config).source, str):
            return StudyStatus(name, None, left_out=_STOCK, lack=Lack.NAME)
        plan = Plan.named(name, config)
        return StudyStatus(name, plan, None, *_left_out(plan, config, accelerated))
    except Unavailable as error:
        return StudyStatus(name, None, error, str(error))
    except UserError as error:
        return StudyStatus(name, None, error)


def never_run(name: str, config: Config) -> StudyStatus | None:
    """Return the status "not run yet" for a study of the user's data with no results, or else None.

    This lets the report list such a study without planning it, which would read all of its data.
    """
    if (RESULTS / name).exists():
        return None
    with suppress(UserError):  # which `status_of` reports
        study = Study.named(name, config)
        if not isinstance(study.source, str) and not study.dataset(config).missing([]):
            return StudyStatus(name, None, left_out="It has not been run yet.")
    return None


def _left_out(plan: Plan, config: Config, accelerated: bool) -> tuple[str, Lack]:
    """Return why `epidg run` without a study's name skips this study, and the kind of reason.

    The study may need a GPU or a download, for example. The reason is "" if it is not skipped.
    """
    unfinished = Records(plan).unfinished()
    if not unfinished:
        return "", Lack.DATA
    stock = plan.name if isinstance(plan.study.source, str) else ""  # else the user's own
    # No GPU makes up for data that only the user can bring.
    if (
        stock in PAPERS
        and not accelerated
        and not (plan.dataset.by_content and plan.dataset.missing_everything())
    ):
        runs = plural(len(unfinished), "run")
        return f"Full size ({runs}), and there is no CUDA GPU here.", Lack.GPU
    by_name = stock in BY_NAME or (stock in CPU_SIZED and accelerated)
    if by_name or (stock in PAPERS and not config.reproduce_papers):
        return _STOCK, Lack.NAME
    domains = Work(plan).domains_to_prepare
    try:
        missing = plan.dataset.missing(domains) if domains else ""
        if missing and plan.dataset.download_size(domains) is not None:
            reason = "" if accelerated else f"{missing} Running the study by name downloads it."
            return reason, Lack.DOWNLOAD
    except Unavailable as error:
        return str(error), Lack.DATA
    return missing, Lack.DATA


def note_blocked(plan: Plan, reason: str) -> None:
    """Store why a study's data or weights could not be fetched, for `status` and the report."""
    write_json(SCRATCH / "blocked" / f"{plan.name}.json", {"plan": _key(plan), "reason": reason})


def blocked(plan: Plan) -> str:
    """Return why the last launch of this plan could not get its data or weights, or ""."""
    path = SCRATCH / "blocked" / f"{plan.name}.json"
    noted = read_json(path) if path.exists() else {}
    return str(noted["reason"]) if noted.get("plan") == _key(plan) else ""


def _key(plan: Plan) -> str:
    """Return a fingerprint that changes whenever the plan's runs do."""
    return fingerprint(list(plan.runs))
