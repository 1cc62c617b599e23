"""`epidg table`: several studies' finished runs as one table of methods by datasets."""

from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.files import write_text
from epidg.core.project import read_config
from epidg.core.settings import keyword
from epidg.core.wording import suggest
from epidg.report import formats
from epidg.report.combined import combined_table
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.runs.plan import Plan
from epidg.training import metrics


def show(names: list[str], metric: str, baseline: str, output: Path | None) -> None:
    writers = {".md": formats.markdown, ".tex": _latex, ".csv": formats.table_csv}
    if output and output.suffix.lower() not in writers:
        raise UserError(f"{output}: name a file that ends in {', '.join(writers)}.")
    if (metric := keyword(metric)) not in metrics.TITLES:
        raise UserError(f"--metric: unknown metric '{metric}'. {suggest(metric, metrics.TITLES)}")
    config = read_config()
    studies = [Results(Plan.named(name, config)) for name in dict.fromkeys(names)]
    for results in studies:
        if metric in metrics.FURTHER and any("metrics" not in s for _, s in results.scored):
            raise UserError(
                f"Some scores of {results.plan.name} hold the accuracy alone. Score them again: "
                f"epidg run {results.plan.name} --forcerun evaluate"
            )
    table = combined_table(studies, metric, baseline)
    if output:
        write_text(output, writers[output.suffix.lower()](table))
    else:
        print(formats.markdown(table), end="")


def _latex(table: Table) -> str:
    return formats.latex(table, "studies")
