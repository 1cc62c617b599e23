"""A DomainBed checkout's source: what of it counts for a fingerprint, and its modules."""

import ast
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from epidg.core import own_modules
from epidg.core.own_code import Code, OwnCode, user_traceback
from epidg.errors import Unavailable, UserError
from epidg.methods.domainbed import featurizer
from epidg.project import user_path

ALGORITHMS = "domainbed/algorithms.py"
REGISTRY = "domainbed/hparams_registry.py"
_Texts = tuple[tuple[str, str], ...]


class Checkout:
    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts  # by file, from the checkout's root

    def code(self, algorithm: str) -> Code:
        """Without the registry, whose values are settings, and without the other algorithms."""
        files = own_modules.reached_from(ALGORITHMS, self.texts.get)
        text = _without_others(files.pop(ALGORITHMS), algorithm)
        return Code(ALGORITHMS, text, tuple(sorted(files.items())))

    @cached_property
    def package(self) -> str:
        """The private name that its modules run under, so that two forks never meet."""
        return own_modules.package_of(self.texts)

    @cached_property
    def algorithms(self) -> ModuleType:
        featurizer.install(self._module("networks"))  # first: a fork may import names from it
        return self._module("algorithms")

    @cached_property
    def registry(self) -> ModuleType:
        return self._module("hparams_registry")

    def _module(self, name: str) -> ModuleType:
        try:
            return import_module(f"{self.package}.domainbed.{name}")
        except SyntaxError as error:
            raise UserError(f"{error.filename}:{error.lineno}: {error.msg}. Correct it.") from None
        except Exception as error:
            cure = " Install that package." if isinstance(error, ImportError) else ""
            raise UserError(f"{user_traceback(error) or error}.{cure}") from None


def checkout_at(path: str, code: OwnCode) -> Checkout:
    """`path` is the checkout, or its folder `domainbed`."""
    for root in (user_path(path), user_path(path).parent):
        if code.text((root / ALGORITHMS).as_posix()) is not None:
            code.checkouts[path] = None
            return _read(root, code)
    raise Unavailable(f"{path} has no {ALGORITHMS}. Set `checkout` to your clone of DomainBed.")


def _read(root: Path, code: OwnCode) -> Checkout:
    def text_of(file: str) -> str | None:
        return code.text((root / file).as_posix())

    texts: dict[str, str] = {}
    for start in (ALGORITHMS, REGISTRY, "domainbed/networks.py"):
        texts |= own_modules.reached_from(start, text_of)
    return _shared(tuple(sorted(texts.items())))


@lru_cache
def _shared(texts: _Texts) -> Checkout:
    return Checkout(dict(texts))


@lru_cache
def _without_others(text: str, algorithm: str) -> str:
    """The file without the classes, functions and lists that `algorithm` never names.

    So work on a new algorithm does not retrain the baselines that share its file.
    """
    try:
        statements = ast.parse(text).body
    except SyntaxError:  # importing it names the line
        return text
    optional = {statement: name for statement in statements if (name := _defines(statement))}
    named = {algorithm, *(n for s in statements if s not in optional for n in _names_in(s))}
    while reached := [statement for statement, name in optional.items() if name in named]:
        for statement in reached:
            del optional[statement]
            named.update(_names_in(statement))
    if named & {"globals", "eval"}:  # it may reach anything
        return text
    unused = {line for s in optional for line in range(s.lineno, (s.end_lineno or s.lineno) + 1)}
    lines = enumerate(text.split("\n"), 1)
    return "\n".join(line for number, line in lines if line.strip() and number not in unused)


def _defines(statement: ast.stmt) -> str:
    """The name that it defines, if it does nothing else."""
    match statement:
        case ast.ClassDef(decorator_list=[]) | ast.FunctionDef(decorator_list=[]):
            return statement.name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.List()):
            return name
    return ""


def _names_in(statement: ast.stmt) -> Iterator[str]:
    return (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
