"""Find the one run of a study that a user names by its method, seed, target and so on."""

from collections.abc import Callable
from dataclasses import dataclass

from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.records.records import Records
from epidg.settings import keyword


@dataclass(frozen=True)
class Choice:
    """Names one run of a study. For a field that is left empty, the study's first value is used."""

    method: str
    target: str = ""
    source: str = ""
    seed: int | None = None
    trial: int = 0


def chosen(plan: Plan, choice: Choice) -> list[Evaluation]:
    """Return the evaluations of the run that `choice` names, or raise UserError if there is none.

    If it names a target, the evaluations on other targets are left out.
    """
    evaluations = Records(plan).ablations().evaluations
    matching = [e for e in evaluations if not e.cv_fold_of]

    def narrow(what: str, wanted: object, values: Callable[[Evaluation], list[str]]) -> None:
        """Keep only the evaluations with the method, seed or the like that the user named.

        `what` is the option's name, `wanted` is the user's value, and `values` returns an
        evaluation's values for that option. Raise UserError if no evaluation matches.
        """
        nonlocal matching
        key = keyword if what == "method" else name_key
        known = dict.fromkeys(value for e in matching for value in values(e) if value)
        exact = [value for value in known if value == str(wanted)]
        alike = exact or [value for value in known if key(value) == key(str(wanted))]
        if not alike:
            hint = suggest(str(wanted), known)
            raise UserError(f"{plan.study.file} has no {what} '{wanted}' here. {hint}")
        matching = [e for e in matching if alike[0] in values(e)]

    narrow("method", choice.method, lambda e: [e.spec.label])
    if choice.seed is not None:
        narrow("seed", choice.seed, lambda e: [str(e.run.seed)])
    if not matching[0].spec.settings_from:  # an ablation has only the trial that was chosen
        narrow("trial", choice.trial, lambda e: [str(e.trial)])
    if choice.source:
        narrow("source", choice.source, lambda e: list(e.run.sources))
    if choice.target:
        narrow("target", choice.target, lambda e: [e.target])
    wanted = matching[0].target if choice.target else None
    run, column = matching[0].run, matching[0].spec
    of_run = [e for e in evaluations if e.run is run and e.spec is column]
    of_run = list({e.name: e for e in of_run}.values())  # equal trials are one run
    return [e for e in of_run if wanted is None or e.target in (wanted, "") or e.cv_fold_of]
