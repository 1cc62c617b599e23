"""`epidg table`: several studies' finished runs as one table of methods by datasets."""

from pathlib import Path

from epidg import metrics
from epidg.core.files import write_text
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.metrics.own_metrics import short_name
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.report.tables import formats
from epidg.report.tables.combined import combined_table
from epidg.report.tables.results_table import make_table
from epidg.settings import keyword


def show(
    names: list[str],
    metric: str,
    baseline: str,
    output: Path | None,
    targets: bool = False,
    bare: bool = False,
) -> None:
    writers = {".md": formats.markdown, ".tex": _latex, ".csv": formats.table_csv}
    writers = {".tex": formats.tabular} if bare else writers
    if output and output.suffix.lower() not in writers:
        raise UserError(f"{output}: name a file that ends in {', '.join(writers)}.")
    if targets and names[1:]:
        raise UserError("--targets shows one study's targets. Name one study.")
    config = read_config()
    studies = [Results(Plan.named(name, config)) for name in dict.fromkeys(names)]
    known = {name: name for name in metrics.TITLES}
    known |= {short_name(own): own for own in studies[0].plan.own_metrics}
    if metric and keyword(metric) not in known:
        raise UserError(f"--metric: unknown metric '{metric}'. {suggest(metric, known)}")
    metric = known.get(keyword(metric), "")
    for results in studies if metric and metric not in metrics.FROM_ACCURACY else ():
        if any(metric not in score["metrics"] for _, score in results.scored):
            raise UserError(
                f"Some scores of {results.plan.name} lack this metric. Score them again: "
                f"epidg run {results.plan.name} --forcerun evaluate"
            )
    if targets:
        table = make_table(studies[0], metric=metric, baseline=baseline).with_methods_in_rows()
    else:
        own = {results.plan.metric for results in studies}
        table = combined_table(
            studies, metric or ("accuracy" if len(own) > 1 else own.pop()), baseline
        )
    if output:
        write_text(output, writers[output.suffix.lower()](table))
    else:
        print(next(iter(writers.values()))(table), end="")


def _latex(table: Table) -> str:
    return formats.latex(table, "studies")
