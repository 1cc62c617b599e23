"""`epidg deploy`: train one of a study's methods on all of its domains, and save the model."""

import shutil
from pathlib import Path

from epidg.cli.launching import launch, write_generated
from epidg.core.errors import UserError
from epidg.core.files import atomic
from epidg.core.project import read_config
from epidg.core.settings import keyword
from epidg.core.wording import suggest
from epidg.report.answer import best_of
from epidg.report.results import Results
from epidg.report.tables import make_table
from epidg.runs.plan import Plan

# They compare methods on unseen domains, and a model for deployment has none.
_COMPARING = ("extends", "sources", "targets", "folds", "tables", "figures", "claims", "baseline")


def deploy(name: str, label: str, output: Path) -> None:
    if output.suffix != ".safetensors":
        raise UserError(f"{output}: name a file that ends in .safetensors.")
    plan = Plan.named(name, read_config())
    if plan.study.is_transfer:
        raise UserError(f"{name}'s domains share no classes, so no one model serves them all.")
    label = _known(plan, label) if label else _best(plan)
    content = {keyword(key): value for key, value in plan.study.document.content.items()}
    content = {key: value for key, value in content.items() if key not in _COMPARING}
    content |= {
        "title": f"{plan.study.title}, for deployment",
        "protocol": "deploy",
        "seeds": plan.study.settings.seeds[:1],
        "methods": {label: plan.study.settings.methods[label]},
    }
    if search := content.get("search"):
        content["search"] = {key: v for key, v in search.items() if keyword(key) != "oracle"}
    write_generated(f"{name}_deploy", content)
    launch(f"{name}_deploy")
    results = Results(Plan.named(f"{name}_deploy", read_config()))
    run = results.chosen()[0].run
    results.records.verify(run)
    with atomic(output) as partial:
        shutil.copyfile(results.records.weights(run), partial)
    print(f"{output}: {run.spec.title}, trained on all {len(run.sources)} domains.")


def _known(plan: Plan, label: str) -> str:
    labels = {keyword(known): known for known in plan.study.by_label}
    if keyword(label) not in labels:
        hint = suggest(label, plan.study.by_label)
        raise UserError(f"{plan.study.document.path} has no method '{label}'. {hint}")
    return label if label in plan.study.by_label else labels[keyword(label)]


def _best(plan: Plan) -> str:
    results = Results(plan)
    table = make_table(results)
    if not results.complete or (place := best_of(table)) is None:
        raise UserError(f"{plan.name} has no best method yet. Name one, or: epidg run {plan.name}")
    spec = table.headings[place].spec
    if spec.method == "majority":
        raise UserError(
            f"No method of {plan.name} beats the majority class, so none is worth deploying by "
            "its table. To deploy one all the same, name it."
        )
    print(f"{spec.title} has the best mean in {plan.folder / 'table.md'}.", flush=True)
    return spec.label
