"""A formula in a title is typeset, and every other dollar sign stays one."""

import pytest

from epidg.report.html.rendering import with_code, with_formulas
from epidg.report.tables.formats import latex_text, markdown_text

TITLE = r"Ours & $\lambda_f < 1$"


def test_a_formula_is_typeset_only_as_part_of_its_title():
    sentence = rf"{TITLE} is best on $\lambda_f < 1$."
    assert latex_text(sentence, [TITLE]) == (
        r"Ours \& $\lambda_f < 1$ is best on \$\textbackslash{}lambda\_f \textless{} 1\$."
    )
    assert markdown_text(sentence, [TITLE]) == (
        r"Ours &amp; $\lambda_f \lt{} 1$ is best on \$\\lambda_f &lt; 1\$."
    )


def test_a_command_in_a_message_is_shown_as_code_and_the_rest_as_text():
    assert with_code("<b> needs `a <i>`.") == "&lt;b&gt; needs <code>a &lt;i&gt;</code>."


def test_a_page_gets_mathml_in_its_text_and_nowhere_else():
    escaped = r"Ours &amp; $\lambda_f &lt; 1$"
    page = f'<title>{escaped}</title><p title="{escaped}">{escaped} on &lt;b&gt;</p>'
    math = "<math><mrow><msub><mi>λ</mi><mi>f</mi></msub><mo>&lt;</mo><mn>1</mn></mrow></math>"
    assert with_formulas(page, [TITLE]) == (
        f'<title>{escaped}</title><p title="{escaped}">Ours &amp; {math} on &lt;b&gt;</p>'
    )


@pytest.mark.parametrize(
    "title",
    [
        "$5 and $6",
        "$5-$6",
        "5$ or 6$",
        "US$/CA$",
        r"$\lamda$",
        r"$x^{2$",
        "$a % b$",
        "$a & b$",
        r"$\input{notes}$",
        r"$\text{\input{notes}}$",
        r"$\text{^^5cinput}$",
    ],
)
def test_a_price_or_broken_tex_in_a_title_stays_text(title):
    assert latex_text(title, [title]) == latex_text(title)
    assert r"\$" in latex_text(title, [title])


@pytest.mark.parametrize(
    "title",
    [r"$\lambda$", "ResNet50$^*$", r"$\mathcal{L}_\text{agg}$ + $\hat y$", r"$p = 5\%$", "$k$-NN"],
)
def test_usual_formulas_reach_latex_as_written(title):
    assert latex_text(title, [title]) == title
