"""`epidg reference`: add a study's finished runs to the checkout's `reference/`."""

from collections.abc import Sequence

from epidg.checks import reference_runs
from epidg.cli.train import train_one
from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records import provenance, reference


def add_all(names: list[str], to_train: Sequence[str] = ()) -> None:
    """Copy these studies' finished runs to `reference/`, the results that come with epidg.

    `to_train` names methods. Their runs that `reference/` lacks are trained and copied too.
    """
    if not reference.FOLDER.parent.samefile("."):
        raise UserError("Reference runs belong to epidg itself. Run this in its checkout.")
    if to_train and not provenance.is_known(commit := provenance.commit()):
        raise UserError(f"Reference runs need a clean git commit, and this is {commit}. Commit.")
    plans = {name: Plan.named(name, read_config()) for name in names}
    for plan in plans.values():  # before hours of training
        reference_runs.refuse_unknown_code(plan)
    for name, plan in plans.items():
        added = reference_runs.add(plan)
        for choice in reference_runs.missing(plan, to_train):
            train_one(name, choice, "", None, False)
            added += reference_runs.add(plan)
        print(f"reference/{name}: added {plural(added, 'run')}.")
        for run in reference_runs.waiting(plan):
            print(f"    {run.id} waits until a figure has scored it together with a second run.")
    print("Now update the scoreboard: make scoreboard")
