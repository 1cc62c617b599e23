"""Tell whether a study's tables and figures, and the report's pages, are up to date.

Every launch asks this, so the module imports neither pandas nor matplotlib.
"""

from contextlib import suppress

from epidg import __version__
from epidg.core.files import fingerprint, read_json, remove, write_json
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import PAGE, PAGE_TO_SEND, PAPER_PAGE
from epidg.records import reference
from epidg.report.overview import Overview
from epidg.report.results import LAYOUT, Results
from epidg.study.papers import papers

_STAMP = ".report.json"


def record(results: Results, files: list[str]) -> None:
    """Save the names of a study's output files, with a fingerprint of the results that they show.

    `is_current` reads this to tell whether the tables and figures must be written again.
    """
    write_json(results.plan.folder / _STAMP, {"stamp": results.stamp, "files": files})


def written(plan: Plan) -> list[str]:
    """List the files that were last written for a study, within its folder."""
    with suppress(OSError, UserError, KeyError):
        return list(read_json(plan.folder / _STAMP)["files"])
    return []


def is_current(results: Results) -> bool:
    """Return True if the study's files all exist, and were made from these very results."""
    folder = results.plan.folder
    with suppress(OSError, UserError, KeyError):
        made = read_json(folder / _STAMP)
        return made["stamp"] == results.stamp and all((folder / f).exists() for f in made["files"])
    return False


def discard(plan: Plan) -> None:
    """Delete the tables and figures that were last written for a study."""
    for name in written(plan):
        if (plan.folder / name).resolve().is_relative_to(plan.folder.resolve()):
            (plan.folder / name).unlink(missing_ok=True)
    remove(plan.folder / _STAMP)
    for folder in (plan.folder / "figures", plan.folder):
        with suppress(OSError):
            folder.rmdir()


def of_page(studies: list[Overview]) -> str:
    """Return a fingerprint that changes whenever the report's pages would."""
    shown = [
        [s.name, s.state, s.reason, s.results and [s.results.stamp, is_current(s.results)]]
        for s in studies
    ]
    return fingerprint([__version__, LAYOUT, reference.stamp(), shown])


def page_is_current(studies: list[Overview]) -> bool:
    """Return True if all the report's pages exist, and show the studies as they are now."""
    paper_pages = [PAGE.parent / PAPER_PAGE.format(key) for key in papers()]
    if not all(path.exists() for path in [PAGE, PAGE_TO_SEND, *paper_pages]):
        return False
    with PAGE.open(encoding="utf-8", errors="replace") as page:
        return of_page(studies) in page.read(1000)
