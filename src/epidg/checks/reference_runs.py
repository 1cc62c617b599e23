"""Copy a study's finished runs, unchanged, to the folder `reference/` of epidg's checkout."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from epidg.checks.verify import Verifier
from epidg.core.files import atomic, write_text
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.records import provenance, reference
from epidg.records.one_run import Choice, chosen
from epidg.records.records import TRAINING, Records
from epidg.settings import keyword


def missing(plan: Plan, labels: Sequence[str]) -> list[Choice]:
    """List these methods' runs that `reference/` lacks, or to which this project can add a score.

    They come seed by seed. Within a seed the methods take turns on each split, because a figure
    may need their models side by side, and `reference/` keeps no models.
    """
    for label in labels:
        chosen(plan, Choice(label))  # this raises an error if the label is unknown
    own, kept = _own_and_kept(plan)
    wanted = [
        evaluation
        for label in labels
        for evaluation in plan.evaluations
        if keyword(evaluation.spec.label) == keyword(label)
        and evaluation.target
        and not evaluation.cv_fold_of
        and _can_be_added(evaluation, own, kept)
    ]
    seeds, splits = plan.study.settings.seeds, list(plan.splits)
    wanted.sort(key=lambda e: (seeds.index(e.run.seed), splits.index(e.run.sources)))
    return [Choice(e.spec.label, e.target, e.run.sources[0], e.run.seed, e.trial) for e in wanted]


def add(plan: Plan) -> int:
    """Copy the study's finished runs to `reference/`, and return how many were new.

    A run that is there already is kept, so that nobody can choose between two of its results. Two
    runs whose models a figure needs side by side are copied together, once it has scored them.
    """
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
    refuse_unknown_code(plan)
    own, kept = Records(plan), Records(stock)
    files: dict[Path, Path] = {}
    for run in filter(own.has, stock.runs.values()):
        scores = [
            evaluation.name
            for evaluation in stock.evaluations_of[run.id]
            if own.has(run, evaluation.name) and _can_be_added(evaluation, own, kept)
        ]
        if scores and not _waits_for_its_pair(run, own, kept):
            files |= {kept.path(run, name): own.path(run, name) for name in [TRAINING, *scores]}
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


def waiting(plan: Plan) -> list[Run]:
    """List the finished runs that `add` holds back, because a figure needs a second run too."""
    own, kept = _own_and_kept(plan)
    finished = filter(own.has, kept.plan.runs.values())
    return [run for run in finished if _waits_for_its_pair(run, own, kept)]


def _own_and_kept(plan: Plan) -> tuple[Records, Records]:
    """Return the project's records of a study, and those that `reference/` keeps of it."""
    return Records(plan), Records(reference.stock_plan(plan.name, plan.study.document))


def _can_be_added(evaluation: Evaluation, own: Records, kept: Records) -> bool:
    """Return True if `reference/` lacks this score, and the project's score would fit in.

    It would not fit if `reference/` has another training of a run whose model the score needs.
    """
    if kept.has(evaluation.run, evaluation.name):
        return False
    return all(not kept.has(run) or kept.read(run) == own.read(run) for run in evaluation.models)


def _waits_for_its_pair(run: Run, own: Records, kept: Records) -> bool:
    """Return True if a new run still lacks a score that needs its model and a second run's.

    `reference/` keeps no models, so no other machine could make that score once the run is there.
    """
    if kept.has(run):
        return False
    return any(
        e.partner and not own.has(e.run, e.name) and _can_be_added(e, own, kept)
        for e in kept.plan.users_of[run.id]
    )


def refuse_unknown_code(plan: Plan) -> None:
    """Raise an error if a run to be added was not trained by a commit of this checkout."""
    own, kept = _own_and_kept(plan)
    for run in kept.plan.runs.values():
        if not kept.has(run) and (record := own.read(run)):
            commit = record["versions"].get("commit")
            if not provenance.is_known(commit):
                raise UserError(
                    f"{own.path(run)} was not trained by a commit that this checkout has "
                    f"({commit or 'none is recorded'}). Fetch that commit, or commit your edits, "
                    "delete that folder and train it again."
                )
