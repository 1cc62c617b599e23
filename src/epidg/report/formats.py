"""A table as Markdown, LaTeX and CSV. In each of them, a user's text stays text."""

import re
from collections.abc import Callable, Iterable

import tabulate

from epidg.core.text import csv_of as csv_of
from epidg.report.claims import EXPLANATION, Verdict
from epidg.report.table import Table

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
    "→": r"$\to$",
    "[": "{[}",  # after a line break, these would be read as its options
    "]": "{]}",
    "*": "{*}",
}


def markdown_text(text: str) -> str:
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(text.split()))


def _grid(table: Table, text: Callable[[str], str], bold: str, quoted: str) -> list[list[str]]:
    """The header, then each row, with the reference and the published figures on lines under it."""
    grid = [[text(table.corner), *(text(heading.title) for heading in table.headings)]]
    for row in table.rows:
        cells = [
            (bold if row.is_best(cell) else "{}").format(text(str(cell)))
            + (cell.mark and f" {text(cell.mark)}")
            for cell in row.cells
        ]
        grid.append([text(row.label), *cells])
        if row.has_reference:
            ours = ["reference", *(text(str(cell.reference or "")) for cell in row.cells)]
            grid.append([figure and quoted.format(figure) for figure in ours])
        if row.has_quotes:
            quotes = ["quoted", *(cell.quotation for cell in row.cells)]
            grid.append([quote and quoted.format(quote) for quote in quotes])
    return [list(line) for line in zip(*grid, strict=True)] if table.transposed else grid


def markdown_grid(grid: list[list[str]]) -> str:
    alignment = ["left", *("right" for _ in grid[0][1:])]
    return str(
        tabulate.tabulate(grid[1:], grid[0], "pipe", disable_numparse=True, colalign=alignment)
    )


def markdown(table: Table) -> str:
    notes = "\n".join(f"- {markdown_text(note)}" for note in table.notes)
    parts = [
        f"# {markdown_text(table.title)}",
        markdown_grid(_grid(table, markdown_text, "**{}**", "*{}*")),
        markdown_text(table.caption),
        notes,
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def latex(table: Table, label: str) -> str:
    def line(cells: Iterable[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    header, *lines = _grid(table, latex_text, r"\textbf{{{}}}", r"\textit{{\footnotesize {}}}")
    summaries = {latex_text(row.label) for row in table.rows if row.is_summary}
    body = []
    for cells in lines:
        if cells[0].startswith(r"\textit"):
            cells = [r"\quad " + cells[0], *(cell.replace("-", "$-$") for cell in cells[1:])]
        if cells[0] in summaries:
            body.append(r"    \midrule")
        body.append(line(cells))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}[t]",
            r"  \centering",
            rf"  \caption{{{latex_text(' '.join([table.caption, *table.notes]))}}}",
            rf"  \label{{tab:{label}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{l{'c' * len(header[1:])}}}",
            r"    \toprule",
            line(header),
            r"    \midrule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}}",
            "\\end{table*}\n",
        ]
    )


def table_csv(table: Table) -> str:
    """A line for each cell, unrounded."""
    return csv_of(
        [
            "target",
            "method",
            "mean",
            "standard_error",
            "n",
            "failed",
            "planned",
            "quoted",
            "difference",
            "from_baseline",
            "p_holm",
            "detectable",
            "reference",
        ],
        (
            [
                row.name,
                h.key,
                c.mean,
                c.standard_error,
                c.n,
                len(c.failed),
                c.planned,
                c.quoted,
                c.difference,
                c.gain,
                c.p,
                c.detectable,
                c.reference and c.reference.mean,
            ]
            for row in table.rows
            for h, c in zip(table.headings, row.cells, strict=True)
        ),
    )


def claims_markdown(verdicts: list[Verdict]) -> str:
    parts = ["# Claims"]
    for verdict in verdicts:
        text, caveat = markdown_text(verdict.text), markdown_text(verdict.caveat)
        rows = [[markdown_text(c.name), str(c), c.verdict] for c in verdict.comparisons]
        parts += [
            f"**{text}**: {verdict.verdict}. {caveat}".strip(),
            markdown_grid([["Comparison", "Difference [95%]", "Verdict"], *rows]),
        ]
    return "\n\n".join([*parts, EXPLANATION]) + "\n"


def claims_csv(verdicts: list[Verdict]) -> str:
    return csv_of(
        [
            "claim",
            "claim_verdict",
            "comparison",
            "verdict",
            "difference",
            "low",
            "high",
            "n",
            "caveat",
        ],
        (
            [
                v.text,
                v.verdict,
                c.name,
                c.verdict,
                c.mean,
                *(c.interval or (None, None)),
                len(c.differences),
                v.caveat,
            ]
            for v in verdicts
            for c in v.comparisons
        ),
    )
