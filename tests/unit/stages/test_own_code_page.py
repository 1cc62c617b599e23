"""The page on writing your own code works, and covers what the stock methods use."""

import re

from helpers import CHECKOUT, put

from epidg.checks.own_code import try_file

PAGE = (CHECKOUT / "docs/own-code.md").read_text()


def test_the_page_names_all_that_the_stock_methods_ask_of_the_step_and_the_factory():
    code = "".join(file.read_text() for file in (CHECKOUT / "src/epidg/methods").glob("*.py"))
    used = set(re.findall(r"(?<![\w.])(?:step|factory)\.(\w+)", code))
    assert {"sources", "classes", "update"} < used
    assert used <= set(re.findall(r"`(\w+)[`(]", PAGE))


def test_the_pages_method_passes_its_check(project):
    [code] = re.findall(r"(?s)```python\n(# methods/probed.py.*?)```", PAGE)
    assert "learns" in try_file(put("methods/probed.py", code).resolve())
