"""Tell whether a study's files and the page are up to date. Every launch asks, so this is light."""

from contextlib import suppress

from epidg import __version__
from epidg.core.files import fingerprint, read_json, remove, write_json
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import PAGE, PAGE_TO_SEND
from epidg.records import reference
from epidg.report.overview import Overview
from epidg.report.results import LAYOUT, Results

_STAMP = ".report.json"


def record(results: Results, files: list[str]) -> None:
    write_json(results.plan.folder / _STAMP, {"stamp": results.stamp, "files": files})


def written(plan: Plan) -> list[str]:
    """List the files that were last written for a study, within its folder."""
    with suppress(OSError, UserError, KeyError):
        return list(read_json(plan.folder / _STAMP)["files"])
    return []


def is_current(results: Results) -> bool:
    folder = results.plan.folder
    with suppress(OSError, UserError, KeyError):
        made = read_json(folder / _STAMP)
        return made["stamp"] == results.stamp and all((folder / f).exists() for f in made["files"])
    return False


def discard(plan: Plan) -> None:
    for name in written(plan):
        if (plan.folder / name).resolve().is_relative_to(plan.folder.resolve()):
            (plan.folder / name).unlink(missing_ok=True)
    remove(plan.folder / _STAMP)
    for folder in (plan.folder / "figures", plan.folder):
        with suppress(OSError):
            folder.rmdir()


def of_page(studies: list[Overview]) -> str:
    shown = [
        [s.name, s.state, s.reason, s.results and [s.results.stamp, is_current(s.results)]]
        for s in studies
    ]
    return fingerprint([__version__, LAYOUT, reference.stamp(), shown])


def page_is_current(studies: list[Overview]) -> bool:
    if not (PAGE.exists() and PAGE_TO_SEND.exists()):
        return False
    with PAGE.open(encoding="utf-8", errors="replace") as page:
        return of_page(studies) in page.read(1000)
