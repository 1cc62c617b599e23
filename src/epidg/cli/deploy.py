"""`epidg deploy`: train one of a study's methods on all of its domains, and save the model."""

from collections.abc import Sequence
from pathlib import Path

from epidg.core.wording import plural, suggest
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.record_types import RunRecord
from epidg.report.answer import Answer
from epidg.report.results import Results
from epidg.report.tables.results_table import make_table
from epidg.serving import seen
from epidg.serving.predictor import load
from epidg.settings import keyword
from epidg.study.writing import write_generated
from epidg.training.models import model_file
from epidg.training.models.model import SAMPLES_WARNING
from epidg.workflow.from_python import launch

# They compare methods on unseen domains, and a model for deployment has none.
_COMPARING = ("extends", "sources", "targets", "folds", "tables", "figures", "claims", "baseline")


def deploy(
    name: str, label: str, output: Path, flags: Sequence[str] = (), changes: Sequence[str] = ()
) -> None:
    if output.suffix != ".safetensors":
        raise UserError(f"{output}: name a file that ends in .safetensors.")
    plan = Plan.named(name, read_config(), changes)
    if not plan.protocol.shares_classes:
        raise UserError(f"{name}'s domains share no classes, so no one model serves them all.")
    answer = Answer(compared := Results(plan), make_table(compared))
    label = _known(plan, label) if label else _best(answer)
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
    write_generated(f"{name}_deploy", content)
    launch(f"{name}_deploy", flags)
    results = Results(Plan.named(f"{name}_deploy", read_config()))
    run = results.chosen()[0].run
    # A run of an earlier release, or from DVC, gets its entry while the data is still the same.
    seen.look_up(results.records.verify(run), Path())
    model_file.write_to_share(results.records.weights(run), output)
    print(f"{output}: {run.spec.title}, {_about_training(results.runs[run.id])}.")
    if (model := load(output, Path())).threshold not in (None, 0.5):
        print(f"It answers '{model.positive}' above a probability of {model.threshold:.3g}.")
    if model.holds_samples:
        print(SAMPLES_WARNING)
    print(*_what_to_expect(answer, label), sep="\n")


def _about_training(record: RunRecord) -> str:
    sources = record["data"].values()
    trained, validated = (
        sum(source[part] for source in sources) for part in ("train", "validation")
    )
    used = min(trained, record["settings"].get("max_samples", trained))
    limit = f" (`max_samples`, of {trained:,})" if used < trained else ""
    return (
        f"trained on {used:,}{limit} of the {trained + validated:,} labelled samples of all "
        f"{plural(len(sources), 'domain')}, and validated on the other {validated:,}"
    )


def _what_to_expect(answer: Answer, label: str) -> list[str]:
    """Naming the table's best method is choosing it, too."""
    if answer.is_deployed or not answer.results.complete or not answer.best:
        return []
    if answer.best.key == label and answer.ranked[1:]:
        return [answer.what_to_expect(), f"At a new domain: {answer.at_a_new_domain(answer.best)}"]
    mean = answer.cells[label].mean
    return [] if mean is None else [f"Its {answer.title} on unseen domains was {mean:.1f}%."]


def _known(plan: Plan, label: str) -> str:
    labels = {keyword(known): known for known in plan.study.by_label}
    if keyword(label) not in labels:
        hint = suggest(label, plan.study.by_label)
        raise UserError(f"{plan.study.file} has no method '{label}'. {hint}")
    return label if label in plan.study.by_label else labels[keyword(label)]


def _best(answer: Answer) -> str:
    plan = answer.results.plan
    if not (answer.results.complete and answer.best):
        raise UserError(f"{plan.name} has no best method yet. Name one, or: epidg run {plan.name}")
    spec = answer.best.spec
    if spec.method == "majority":
        raise UserError(
            f"No method of {plan.name} beats the majority class, so none is worth deploying by "
            "its table. To deploy one all the same, name it."
        )
    print(
        f"{spec.title} has the best mean {answer.title} in {plan.folder / 'table.md'}.", flush=True
    )
    return spec.label
