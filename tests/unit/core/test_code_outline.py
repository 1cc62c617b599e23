"""The digest of a project's code follows what the code does."""

import pytest

from epidg.core.own_code import Code

# The syntax that versions of Python parse into different trees.
VARIED = """\
class A:
    x: int = 1
    def f(self, a, /, *b, c=None, **d):
        return f"{a!r:>{c}} é" "and" f"{b:.2f}{d}", u"\\U0001fae8", b"b", 1e-3, 2j, ..., a[1:, ::2]
"""


def digest(text):
    return Code("methods/a.py", text).digest


def test_the_digest_is_the_same_on_every_python():
    assert digest(VARIED) == "e0f2c180667a"  # with 3.11, 3.12 and 3.14


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = 1", "x = 1.0"),
        ("x = 1", "x = True"),
        ("x = None", "x = []"),
        ("x = '# a'", "x = '# b'"),
        ("x = y[1:]", "x = y[:1]"),
        ("x = {**a, b: c}", "x = {b: c, **a}"),
        ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
        ("x = f'{a} {b}'", "x = f'{a}{b} '"),
        ("title = 'a'\nx = title", "title = 'b'\nx = title"),
        ("class A:\n title = 'a'\nx = A.title", "class A:\n title = 'b'\nx = A.title"),
        ("'a'\nx = __doc__", "'b'\nx = __doc__"),
    ],
)
def test_a_change_of_behaviour_changes_the_digest(before, after):
    assert digest(before) != digest(after)
