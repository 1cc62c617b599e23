"""`epidg deploy`: train one of a study's methods on all of its domains, and save the model."""

from collections.abc import Sequence
from pathlib import Path

from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.record_types import RunRecord
from epidg.report.answer import Answer
from epidg.report.results import Results
from epidg.report.sentences import outlook
from epidg.report.tables.results_table import make_table
from epidg.serving import deployment
from epidg.serving.predictor import load
from epidg.study.writing import write_generated
from epidg.training.models.model import SAMPLES_WARNING
from epidg.workflow.from_python import launch


def deploy(
    name: str, label: str, output: Path, flags: Sequence[str] = (), changes: Sequence[str] = ()
) -> None:
    """Train a study's method, by default its best, on all domains. Save and describe the model."""
    if output.suffix != ".safetensors":
        raise UserError(f"{output}: name a file that ends in .safetensors.")
    plan = Plan.named(name, read_config(), changes)
    if not plan.protocol.shares_classes:
        raise UserError(f"{name}'s domains share no classes, so no one model serves them all.")
    answer = Answer(compared := Results(plan), make_table(compared))
    if label:
        label = deployment.label_of(plan, label)
    else:
        best = deployment.best_method(answer)
        table = plan.folder / "table.md"
        print(f"{best.title} has the best mean {answer.title} in {table}.", flush=True)
        label = best.label
    write_generated(f"{name}_deploy", deployment.study_for(plan, label))
    launch(f"{name}_deploy", flags)
    run, record = deployment.save_model(Plan.named(f"{name}_deploy", read_config()), output)
    print(f"{output}: {run.spec.title}, {_about_training(record)}.")
    if (model := load(output, Path())).threshold not in (None, 0.5):
        print(f"It answers '{model.positive}' above a probability of {model.threshold:.3g}.")
    if model.holds_samples:
        print(SAMPLES_WARNING)
    print(*_what_to_expect(answer, label), sep="\n")


def _about_training(record: RunRecord) -> str:
    """Say on how many samples a run was trained and validated."""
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
    """Return sentences that tell the user how well the deployed method did on unseen domains.

    They give the mean score of the method `label` in the study. If it is the best method, they also
    say what to expect on a new domain. The list is empty if the study has no such score yet.
    """
    if answer.is_deployed or not answer.results.complete or not answer.best:
        return []
    if (mean := answer.cells[label].mean) is None:
        return []
    lines = [f"Its {answer.title} on unseen domains was {mean:.1f}%."]
    if answer.best.key == label:
        lines.append(outlook(answer))
    return lines
