r"""Formulas in titles, such as `Ours ($\lambda = 1$)`. In all other text, `$` is a dollar sign.

Titles become parts of sentences, beside the names of domains and classes. So whatever writes out a
text is also given the titles, and typesets formulas only where a whole title appears.
"""

import html
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from xml.etree.ElementTree import tostring

_BETWEEN_DOLLARS = re.compile(
    r"""
    (?<!\\) \$ (?![\s/,.)])     # the opening dollar touches the formula, unlike in "US$ 5"
    ((?:[^$%#&`\n]|\\%)+?)      # without the characters that would break a LaTeX table
    (?<![\s\\]) \$ (?!\d)       # the closing dollar starts no price, unlike in "$5 and $6"
    """,
    re.VERBOSE,
)


def typeset(
    text: str, titles: Iterable[str], plain: Callable[[str], str], formula: Callable[[str], str]
) -> str:
    """Convert the formulas of the titles in a text with `formula`, and the rest with `plain`.

    `formula` is given the TeX without its dollar signs.
    """
    spans = set()
    for title in titles:
        for start, end in _formulas_in(title):
            for place in re.finditer(re.escape(title), text):
                spans.add((place.start() + start, place.start() + end))
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [plain(text[done:start]), formula(text[start + 1 : end - 1])]
            done = end
    return "".join([*pieces, plain(text[done:])])


def has_formula(title: str) -> bool:
    """Return True if some part of this title is typeset as a formula."""
    return bool(_formulas_in(title))


def mathml(tex: str) -> str:
    """Convert a formula to MathML, which browsers show without a script or a font to download."""
    from latex2mathml.converter import convert_to_element

    math = convert_to_element(tex)
    math.attrib.clear()  # HTML needs no namespace
    for element in math.iter():  # the library's own writer would leave a `<` unescaped
        element.text = html.unescape(element.text or "")
    return tostring(math, encoding="unicode", short_empty_elements=False)


@lru_cache(maxsize=1024)
def _formulas_in(title: str) -> list[tuple[int, int]]:
    """Return where each formula of a title starts and ends, with its dollar signs."""
    return [match.span() for match in _BETWEEN_DOLLARS.finditer(title) if _is_formula(match[1])]


def _is_formula(tex: str) -> bool:
    r"""Return True if plots and pages can both show this TeX.

    Matplotlib knows only the commands of mathematics, so no `\input` reaches a LaTeX file.
    """
    from matplotlib.mathtext import MathTextParser

    if "^^" in tex:  # TeX's way to spell any character, such as a backslash
        return False
    # Matplotlib passes over the content of `\text`, where LaTeX would run commands.
    with_text_checked = re.sub(r"\\text(?![a-zA-Z])", r"\\mathrm", tex)
    try:
        MathTextParser("path").parse(f"${tex}$ ${with_text_checked}$")
        mathml(tex)
    except Exception:  # latex2mathml's errors have no common class
        return False
    return True
