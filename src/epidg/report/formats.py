"""A table as Markdown, LaTeX and CSV. In each of them, a user's text stays text."""

import re
from collections.abc import Callable

import tabulate

from epidg.core.text import csv_of as csv_of
from epidg.report.claims import EXPLANATION, Verdict
from epidg.report.lines import Entry, Line, lines_of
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
    "†": r"$\dagger$",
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
    def shown(entry: Entry, line: Line) -> str:
        style = bold if entry.is_best else quoted if line.is_beside and entry.text else "{}"
        return style.format(text(entry.text)) + (f" {text(entry.mark)}" if entry.mark else "")

    return [[shown(entry, line) for entry in line.entries] for line in lines_of(table)]


def markdown_grid(grid: list[list[str]]) -> str:
    alignment = ["left", *("right" for _ in grid[0][1:])]
    return str(
        tabulate.tabulate(grid[1:], grid[0], "pipe", disable_numparse=True, colalign=alignment)
    )


def markdown(table: Table) -> str:
    parts = [
        f"# {markdown_text(table.title)}",
        markdown_grid(_grid(table, markdown_text, "**{}**", "*{}*")),
        markdown_text(table.caption),
        *(f"**Warning:** {markdown_text(warning)}" for warning in table.warnings),
        markdown_text(table.details),
        "\n".join(f"- {markdown_text(note)}" for note in table.notes),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def tabular(table: Table) -> str:
    """For a paper that has its own caption. What that must say is in the comments."""
    return "\n".join([*_comments([table.caption, *table.warnings]), *_tabular(table), ""])


def latex(table: Table, label: str) -> str:
    *start, end = _tabular(table)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}[t]",
            r"  \centering",
            rf"  \caption{{{latex_text(' '.join([table.caption, *table.warnings]))}}}",
            rf"  \label{{tab:{label}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(f"  {line}" for line in [*start, end + "}"]),
            r"\end{table*}",
            *_comments([table.details, *table.notes]),
            "",
        ]
    )


def _comments(texts: list[str]) -> list[str]:
    return [f"% {latex_text(text)}" for text in texts if text]


def _tabular(table: Table) -> list[str]:
    grid = _grid(table, latex_text, r"\textbf{{{}}}", r"\textit{{\footnotesize {}}}")
    body = [rf"\begin{{tabular}}{{l{'c' * len(grid[0][1:])}}}", r"  \toprule"]
    for number, (line, cells) in enumerate(zip(lines_of(table), grid, strict=True)):
        if line.is_beside:
            cells = [r"\quad " + cells[0], *(cell.replace("-", "$-$") for cell in cells[1:])]
        if number == 1 or (line.is_summary and not line.is_beside):
            body.append(r"  \midrule")
        body.append("  " + " & ".join(cells) + r" \\")
    return [*body, r"  \bottomrule", r"\end{tabular}"]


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
