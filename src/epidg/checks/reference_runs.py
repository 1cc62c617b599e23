"""`epidg reference`: copy a study's finished runs, as they are, to the checkout's `reference/`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from epidg.checks.verify import Verifier
from epidg.cli.train import Choice, chosen, train_one
from epidg.core.files import atomic, write_text
from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records import provenance, reference
from epidg.records.records import TRAINING, Records
from epidg.settings import keyword


def add_all(names: list[str], to_train: Sequence[str] = ()) -> None:
    """`to_train` are labels. Each of their runs is added as soon as it has finished."""
    if not reference.FOLDER.parent.samefile("."):
        raise UserError("Reference runs belong to epidg itself. Run this in its checkout.")
    if to_train and not provenance.is_known(commit := provenance.commit()):
        raise UserError(f"Reference runs need a clean git commit, and this is {commit}. Commit.")
    plans = {name: Plan.named(name, read_config()) for name in names}
    for plan in plans.values():  # before hours of training
        _refuse_unknown_code(plan)
    for name, plan in plans.items():
        added = add(plan)
        for choice in _missing(plan, to_train):
            train_one(name, choice, "", None, False)
            added += add(plan)
        print(f"reference/{name}: added {plural(added, 'run')}.")
    print("Now update the scoreboard: make scoreboard")


def _missing(plan: Plan, labels: Sequence[str]) -> list[Choice]:
    """Seed by seed, so that a row of the table is whole before the next seed begins."""
    for label in labels:
        chosen(plan, Choice(label))  # which refuses an unknown one
    kept = Records(reference.stock_plan(plan.name, plan.study.document))
    return [
        Choice(e.spec.label, e.target, e.run.sources[0], seed, e.trial)
        for seed in plan.study.settings.seeds
        for label in labels
        for e in plan.evaluations
        if (e.run.seed, keyword(e.spec.label)) == (seed, keyword(label))
        and not (e.cv_fold_of or kept.has(e.run, e.name))
    ]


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
            f"{plan.study.file} no longer plans {existing.unplanned[0].parent}. "
            "Undo the change to the study, or delete that reference run."
        )
    _refuse_unknown_code(plan)
    source, target = Records(plan), Records(stock)
    files: dict[Path, Path] = {}
    for run in filter(source.has, stock.runs.values()):
        scores = [e.name for e in stock.evaluations_of[run.id] if source.has(run, e.name)]
        if not scores or (target.has(run) and target.read(run) != source.read(run)):
            continue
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


def _refuse_unknown_code(plan: Plan) -> None:
    records, kept = Records(plan), Records(reference.stock_plan(plan.name, plan.study.document))
    for run in kept.plan.runs.values():
        if not kept.has(run) and (record := records.read(run)):
            commit = record["versions"].get("commit")
            if not provenance.is_known(commit):
                raise UserError(
                    f"{records.path(run)} was not trained by a commit that this checkout has "
                    f"({commit or 'none is recorded'}). Fetch that commit, or commit your edits, "
                    "delete that folder and train it again."
                )
