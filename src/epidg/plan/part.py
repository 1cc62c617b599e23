"""The part of a study that `--method`, `--target` and `--seed` ask for."""

from collections.abc import Callable, Iterable

from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.project import Part
from epidg.settings import keyword


def evaluations_in(part: Part, plan: Plan) -> list[Evaluation]:
    """Return the plan's evaluations for the methods, targets and seeds that `part` names.

    If it names none, return them all. If a method takes its settings from another method's
    hyperparameter search, that search is included too.
    """
    if not (part.methods or part.targets or part.seeds):
        return plan.evaluations
    all_targets = dict.fromkeys(target for targets in plan.splits.values() for target in targets)
    labels = _named(part.methods, plan.study.by_label, "method", keyword, plan)
    labels |= {plan.study.by_label[label].settings_from for label in labels}
    targets = _named(part.targets, all_targets, "target", name_key, plan)
    seeds = _named(map(str, part.seeds), map(str, plan.study.settings.seeds), "seed", str, plan)

    def is_wanted(evaluation: Evaluation) -> bool:
        """Return True if the evaluation has a chosen method and seed, and a chosen target."""
        if evaluation.spec.label not in labels or str(evaluation.run.seed) not in seeds:
            return False
        if evaluation.target and not evaluation.cv_fold_of:
            return evaluation.target in targets
        # It ranks a search's trials or feeds a figure, and so serves all the targets of its split.
        return not targets.isdisjoint(plan.splits[evaluation.cv_fold_of or evaluation.run.sources])

    wanted = list(filter(is_wanted, plan.evaluations))
    runs = {evaluation.run.id for evaluation in wanted}
    # A figure that compares two models must not start a run that was not asked for.
    return [e for e in wanted if all(model.id in runs for model in e.models)]


def _named(
    given: Iterable[str], known: Iterable[str], option: str, key: Callable[[str], str], plan: Plan
) -> set[str]:
    """Return the names in `known` that the user chose with an option such as `--method`.

    If the user has `given` none, return them all. An unknown name raises UserError. Two names with
    the same `key(name)` count as spellings of one name.
    """
    names = list(known)
    by_key = {key(name): name for name in names}
    chosen = set()
    for name in given:
        if key(name) not in by_key:
            raise UserError(
                f"--{option} {name}: {plan.study.file} has no such {option}. {suggest(name, names)}"
            )
        chosen.add(name if name in names else by_key[key(name)])
    return chosen or set(names)
