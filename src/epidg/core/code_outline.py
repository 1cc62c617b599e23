"""What a project's Python files say, without their comments, docstrings, layout and titles.

The outline is written out here, because the text of `ast.dump` differs between versions of Python.
"""

import ast
from functools import lru_cache

_LAYOUT_FIELDS = ("kind", "type_comment", "type_ignores")  # `kind` is the `u` of u"text"


@lru_cache(maxsize=64)
def outlines(texts: tuple[str, ...]) -> list[object]:
    """Return a JSON value for each file, which changes only if the code may behave differently.

    Docstrings and titles are kept if any of the files reads them. If a file has a syntax error,
    the texts are returned as they are.
    """
    try:
        trees = [ast.parse(text) for text in texts]
    except SyntaxError:
        return list(texts)
    names_read = {_name_read_by(node) for tree in trees for node in ast.walk(tree)}
    return [_outline(tree, names_read) for tree in trees]


def _name_read_by(node: ast.AST) -> str:
    """Return the name of the variable or attribute that a syntax node reads, or "".

    A string constant counts as a name too, because it may be passed to `getattr`.
    """
    match node:
        case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name):
            return name
        case ast.Constant(value=str(text)):
            return text
    return ""


def _outline(node: object, names_read: set[str]) -> object:
    """Turn a syntax tree into lists and dicts."""
    if isinstance(node, list):
        return [_outline(item, names_read) for item in node if not _has_no_effect(item, names_read)]
    if isinstance(node, ast.Constant):
        return {"constant": ascii(node.value)}
    if isinstance(node, ast.JoinedStr):
        return {"f-string": _outline(_joined_texts(node.values), names_read)}
    if not isinstance(node, ast.AST):
        return node
    fields = {}
    for name, value in ast.iter_fields(node):
        outline = _outline(value, names_read)
        # Newer versions of Python add fields, which are empty unless their new syntax is used.
        if name not in _LAYOUT_FIELDS and outline not in (None, []):
            fields[name] = outline
    return {type(node).__name__: fields}


def _has_no_effect(statement: object, names_read: set[str]) -> bool:
    """Return True for `pass`, and for a docstring or a `title = "..."` that no code reads."""
    match statement:
        case ast.Pass():
            return True
        case ast.Expr(value=ast.Constant()):
            return names_read.isdisjoint({"__doc__", "getdoc"})
        case (
            ast.Assign(targets=[ast.Name(id="title")], value=ast.Constant(value=str()))
            | ast.AnnAssign(target=ast.Name(id="title"), value=ast.Constant(value=str()))
        ):
            return "title" not in names_read
    return False


def _joined_texts(parts: list[ast.expr]) -> list[object]:
    """Join the neighbouring texts of an f-string, which versions of Python divide differently."""
    joined: list[object] = [""]
    for part in parts:
        if isinstance(part, ast.Constant):
            joined[-1] = f"{joined[-1]}{part.value!s}"
        else:
            joined += [part, ""]
    return joined
