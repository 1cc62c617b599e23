"""`epidg table`: several studies' finished runs as one table of methods by datasets."""

from pathlib import Path

from epidg.core.files import write_text
from epidg.errors import UserError
from epidg.report.table import Table
from epidg.report.tables import formats
from epidg.report.tables.on_request import table_of


def show(
    names: list[str],
    metric: str,
    baseline: str,
    output: Path | None,
    targets: bool = False,
    bare: bool = False,
) -> None:
    """Print the studies' table, or write it to `output` in the format that its ending names."""
    writers = {".md": formats.markdown, ".tex": _latex, ".csv": formats.table_csv}
    if bare:
        writers = {".tex": formats.tabular}
    if output and output.suffix.lower() not in writers:
        raise UserError(f"{output}: name a file that ends in {', '.join(writers)}.")
    if targets and len(names) > 1:
        raise UserError("--targets shows one study's targets. Name one study.")
    table = table_of(names, metric, baseline, targets)
    if output:
        write_text(output, writers[output.suffix.lower()](table))
    else:
        print(next(iter(writers.values()))(table), end="")


def _latex(table: Table) -> str:
    """Format the table as LaTeX, with the label `studies`."""
    return formats.latex(table, "studies")
