"""The steps of `epidg deploy`: choose a method, write its study, and save the model."""

from pathlib import Path

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.plan.runs import Run
from epidg.records.record_types import RunRecord
from epidg.report.answer import Answer
from epidg.report.results import Results
from epidg.serving import seen
from epidg.settings import keyword
from epidg.study.specs import MethodSpec
from epidg.training.models import model_file

# They compare methods on unseen domains, and a model for deployment has none.
_COMPARING = ("extends", "sources", "targets", "folds", "tables", "figures", "claims", "baseline")


def label_of(plan: Plan, label: str) -> str:
    """Return a method's label as the study spells it, or raise UserError for an unknown one."""
    labels = {keyword(known): known for known in plan.study.by_label}
    if keyword(label) not in labels:
        hint = suggest(label, plan.study.by_label)
        raise UserError(f"{plan.study.file} has no method '{label}'. {hint}")
    return label if label in plan.study.by_label else labels[keyword(label)]


def best_method(answer: Answer) -> MethodSpec:
    """Return the method with the best mean score in a finished study, in order to deploy it.

    Raise UserError if the study is unfinished, or if no method beats guessing the majority class.
    """
    plan = answer.results.plan
    if not (answer.results.complete and answer.best):
        raise UserError(f"{plan.name} has no best method yet. Name one, or: epidg run {plan.name}")
    spec = answer.best.spec
    if spec.kind.ignores_inputs:
        raise UserError(
            f"No method of {plan.name} beats the majority class, so none is worth deploying by "
            "its table. To deploy one all the same, name it."
        )
    return spec


def study_for(plan: Plan, label: str) -> Json:
    """Return the keys of a study that trains this one method on all domains, with one seed."""
    content = {keyword(key): value for key, value in plan.study.document.content.items()}
    content = {key: value for key, value in content.items() if key not in _COMPARING}
    content |= {
        "title": f"{plan.study.title}, for deployment",
        "protocol": "deploy",
        "seeds": plan.study.settings.seeds[:1],
        "methods": {label: plan.study.settings.methods[label]},
    }
    spec = plan.study.by_label[label]
    if spec.settings_from:
        content["methods"][spec.settings_from] = plan.study.settings.methods[spec.settings_from]
    elif not (spec.search or spec.member):
        content.pop("search", None)
    if search := content.get("search"):
        content["search"] = {key: v for key, v in search.items() if keyword(key) != "oracle"}
    return content


def save_model(plan: Plan, output: Path) -> tuple[Run, RunRecord]:
    """Copy a finished deployment study's model to `output`. Return its run and the run's record."""
    results = Results(plan)
    run = results.chosen()[0].run
    # A run of an earlier release, or from DVC, gets its entry while the data is still the same.
    seen.look_up(results.records.verify(run), Path())
    model_file.write_to_share(results.records.weights(run), output)
    return run, results.runs[run.id]
