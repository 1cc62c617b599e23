"""`epidg reference`: copy a study's finished runs, as they are, to the checkout's `reference/`."""

import re
import shutil
from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.files import atomic, write_text
from epidg.core.project import read_config
from epidg.core.wording import plural
from epidg.runs import reference
from epidg.runs.plan import Plan, Run
from epidg.runs.records import TRAINING, Records
from epidg.runs.verify import Verifier


def add_all(names: list[str]) -> None:
    if not reference.FOLDER.parent.samefile("."):
        raise UserError("Reference runs belong to epidg itself. Run this in its checkout.")
    for name in names:
        added = add(Plan.named(name, read_config()))
        print(f"reference/{name}: added {plural(added, 'run')}.")
    print("Now update the README: make scoreboard")


def add(plan: Plan) -> int:
    """A run that is there already is kept: nobody gets to choose between two of its results."""
    if plan.study.settings.extends:
        raise plan.study.error(["extends"], "a reference study stands alone. Write it out in full.")
    stock = reference.stock_plan(plan.name, plan.study.document)
    existing, new = Verifier(stock), Verifier(plan)
    for verifier in (existing, new):
        verifier.check_records()
        if verifier.problems:
            raise UserError("\n".join(verifier.problems))
    if existing.unplanned:
        raise UserError(
            f"{plan.study.document.path} no longer plans {existing.unplanned[0].parent}. "
            "Undo the change to the study, or delete that reference run."
        )
    source, target = Records(plan), Records(stock)
    files: dict[Path, Path] = {}
    for run in filter(source.has, stock.runs.values()):
        scores = [e.name for e in stock.evaluations_of[run.id] if source.has(run, e.name)]
        if not scores or (target.has(run) and target.read(run) != source.read(run)):
            continue
        _refuse_unknown_code(source, run)
        files |= {target.path(run, name): source.path(run, name) for name in [TRAINING, *scores]}
    files = {copy: file for copy, file in files.items() if not copy.exists()}
    if not files:
        return 0
    for file in (plan.folder / "domains").glob("*.json"):
        files[stock.folder / "domains" / file.name] = file
    write_text(stock.folder / reference.STUDY_FILE, plan.study.document.text)
    for copy, file in files.items():
        with atomic(copy) as partial:
            shutil.copyfile(file, partial)
    return sum(copy.stem == TRAINING for copy in files)


def _refuse_unknown_code(records: Records, run: Run) -> None:
    commit = (records.read(run) or {})["versions"].get("commit")
    if not re.fullmatch(r"[0-9a-f]{40}", commit or ""):
        raise UserError(
            f"{records.path(run)} was not trained by a commit of epidg as it stands in git "
            f"({commit or 'none is recorded'}). Commit, delete that folder and train it again."
        )
