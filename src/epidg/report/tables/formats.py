"""A table as Markdown, LaTeX and CSV. In each of them, a user's text stays text.

The one exception is a formula in a title, which Markdown and LaTeX get as it was written.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import tabulate

from epidg.core.formulas import has_formula, typeset
from epidg.core.text import csv_of
from epidg.report.statistics import ends
from epidg.report.table import Cell, Row, Table

tabulate.MIN_PADDING = 0  # a column is as wide as its widest cell

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "▲": r"$\uparrow$",
    "▼": r"$\downarrow$",
    "†": r"$\dagger$",
    "→": r"$\to$",
    "[": "{[}",  # after a line break, these would be read as its options
    "]": "{]}",
    "*": "{*}",
}
_IN_FORMULAS = {  # for Markdown
    "<": r"\lt{}",
    ">": r"\gt{}",
    "|": r"\vert{}",
    r"\|": r"\Vert{}",
    "*": r"\ast{}",
    "]": "]{}",
}
_CSV_COLUMNS = (
    "method mean standard_error n failed planned quoted difference from_quoted p detectable "
    "reference low high title"
)


@dataclass(frozen=True)
class Entry:
    """One printed cell of a table: a name, a number of samples, or a score."""

    text: str
    cell: Cell | None = None
    is_best: bool = False
    value: float | None = None  # to sort by

    @property
    def mark(self) -> str:
        """Return the ▲ or ▼ that follows the text, or nothing."""
        return self.cell.mark if self.cell else ""


@dataclass(frozen=True)
class Line:
    """One printed line of a table."""

    entries: list[Entry]
    is_summary: bool = False
    is_beside: bool = False  # it has the reference or the published figures of the line above


def lines_of(table: Table) -> list[Line]:
    """Lay a table out for Markdown, LaTeX and the page alike. The header comes first."""
    rows, sized = table.rows, any(row.samples for row in table.rows)
    if table.transposed:
        lines = [Line([Entry("Method"), *(Entry(row.label) for row in rows)])]
        for place, column in enumerate(table.columns):
            lines += _lines([Entry(column.title)], [(row, row.cells[place]) for row in rows])
        sizes = Line([Entry("Samples"), *(Entry(row.size) for row in rows)], is_summary=True)
        return [*lines, sizes] if sized else lines
    header = [Entry(table.corner), Entry("Samples")] if sized else [Entry(table.corner)]
    lines = [Line([*header, *(Entry(column.title) for column in table.columns)])]
    for row in rows:
        start = [Entry(row.label)]
        if sized:
            start.append(Entry(row.size, value=row.samples))
        lines += _lines(start, [(row, cell) for cell in row.cells], row.is_summary)
    return lines


def _lines(start: list[Entry], cells: list[tuple[Row, Cell]], summary: bool = False) -> list[Line]:
    """Return the printed lines of one table row: the labels in `start`, followed by the scores.

    If the cells have results of epidg's reference runs or published figures, a line of each
    follows.
    """
    entries = [Entry(str(cell), cell, row.is_best(cell), cell.mean) for row, cell in cells]
    lines = [Line([*start, *entries], summary)]
    beside = {
        "reference": [str(cell.reference or "") for _, cell in cells],
        "quoted": [cell.quotation for _, cell in cells],
    }
    for name, texts in beside.items():
        if any(texts):
            padded = [name, *("" for _ in start[1:]), *texts]
            lines.append(Line(list(map(Entry, padded)), summary, is_beside=True))
    return lines


def markdown_text(text: str, titles: Iterable[str] = ()) -> str:
    """Escape a text for Markdown, on one line. Formulas of the `titles` in it stay formulas."""
    return " ".join(typeset(text, titles, _escape_markdown, _markdown_formula).split())


def _escape_markdown(text: str) -> str:
    """Escape every character that Markdown would read as markup."""
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_formula(tex: str) -> str:
    """Write a formula without the characters that Markdown would read as a tag, cell or link."""
    return "$" + re.sub(r"\\\||[<>|*\]]", lambda match: _IN_FORMULAS[match[0]], tex) + "$"


def latex_text(text: str, titles: Iterable[str] = ()) -> str:
    """Escape a text for LaTeX, on one line. Formulas of the `titles` in it stay formulas."""
    return " ".join(typeset(text, titles, _escape_latex, "${}$".format).split())


def _escape_latex(text: str) -> str:
    """Escape every character that LaTeX would read as markup."""
    return "".join(_LATEX.get(char, char) for char in text)


def _titles(table: Table) -> list[str]:
    """Return the titles that a table and its notes may hold."""
    of_columns = [title for column in table.columns for title in (column.title, column.spec.title)]
    return [table.title, *of_columns]


def _grid(table: Table, text: Callable[[str], str], bold: str, quoted: str) -> list[list[str]]:
    """Return a table as rows of formatted texts, for Markdown or LaTeX.

    `text` escapes a string. `bold` is the format string of the best scores, and `quoted` that of
    the reference and published figures.
    """

    def shown(entry: Entry, line: Line) -> str:
        """Return one entry's text, with its style and its mark."""
        style = bold if entry.is_best else quoted if line.is_beside and entry.text else "{}"
        return style.format(text(entry.text)) + (f" {text(entry.mark)}" if entry.mark else "")

    return [[shown(entry, line) for entry in line.entries] for line in lines_of(table)]


def markdown_grid(grid: list[list[str]]) -> str:
    """Write rows of escaped texts as a Markdown table. The first row is the header."""
    alignment = ["left", *("right" for _ in grid[0][1:])]
    return str(
        tabulate.tabulate(grid[1:], grid[0], "pipe", disable_numparse=True, colalign=alignment)
    )


def markdown(table: Table) -> str:
    """Write a table as Markdown, with its title, caption, warnings and notes."""
    text = partial(markdown_text, titles=_titles(table))
    parts = [
        f"# {text(table.title)}",
        markdown_grid(_grid(table, text, "**{}**", "*{}*")),
        text(f"{table.caption} {table.key}"),
        *(f"**Warning:** {text(warning)}" for warning in table.warnings),
        text(table.details),
        "\n".join(f"- {text(note)}" for note in table.notes),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def tabular(table: Table) -> str:
    """Write a bare LaTeX `tabular`. What the paper's own caption must say is in comments."""
    comments = _comments(table, [table.caption, table.key, *table.warnings])
    return "\n".join([*comments, *_tabular(table), ""])


def latex(table: Table, label: str) -> str:
    """Write a LaTeX `table*` with its caption, which shrinks to the width of the page."""
    *start, end = _tabular(table)
    caption = latex_text(" ".join([table.caption, table.key, *table.warnings]), _titles(table))
    packages = ["booktabs", "graphicx"]
    if any(map(has_formula, _titles(table))):
        packages += ["amsmath", "amssymb"]
    return "\n".join(
        [
            rf"% Needs \usepackage{{{','.join(packages)}}}",
            r"\begin{table*}[t]",
            r"  \centering",
            rf"  \caption{{{caption}}}",
            rf"  \label{{tab:{label}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(f"  {line}" for line in [*start, end + "}"]),
            r"\end{table*}",
            *_comments(table, [table.details, *table.notes]),
            "",
        ]
    )


def _comments(table: Table, texts: list[str]) -> list[str]:
    """Turn texts about a table into LaTeX comments that can be pasted into a paper."""
    return [f"% {latex_text(text, _titles(table))}" for text in texts if text]


def _tabular(table: Table) -> list[str]:
    """Return the lines of a table's LaTeX `tabular`."""
    text = partial(latex_text, titles=_titles(table))
    grid = _grid(table, text, r"\textbf{{{}}}", r"\textit{{\footnotesize {}}}")
    body = [rf"\begin{{tabular}}{{l{'c' * len(grid[0][1:])}}}", r"  \toprule"]
    for number, (line, cells) in enumerate(zip(lines_of(table), grid, strict=True)):
        if line.is_beside:
            cells = [r"\quad " + cells[0], *(cell.replace("-", "$-$") for cell in cells[1:])]
        if number == 1 or (line.is_summary and not line.is_beside):
            body.append(r"  \midrule")
        body.append("  " + " & ".join(cells) + r" \\")
    return [*body, r"  \bottomrule", r"\end{tabular}"]


def table_csv(table: Table) -> str:
    """Write a line for each cell of a table, unrounded.

    `method` is the label, and `title` is the name on the page. `difference` is from the baseline,
    and `from_quoted` is from the published figure.
    """
    lines = []
    for row in table.rows:
        for column, cell in zip(table.columns, row.cells, strict=True):
            test, reference = cell.comparison, cell.reference
            line = [row.name, column.key, cell.mean, cell.standard_error, cell.n, cell.failed]
            line += [cell.planned, cell.quoted, test.difference if test else None, cell.from_quoted]
            line += [test.p, test.detectable] if test else [None, None]
            line += [reference.mean if reference else None, *ends(test), column.title]
            lines.append(line)
    return csv_of(["target" if table.metric else "measure", *_CSV_COLUMNS.split()], lines)
