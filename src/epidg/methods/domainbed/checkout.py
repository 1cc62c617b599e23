"""Read a user's clone of DomainBed: the code that counts for a fingerprint, and its modules."""

import ast
from collections.abc import Iterator
from dataclasses import replace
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
    """The source files of a clone of DomainBed, and the modules that are imported from them."""

    def __init__(self, texts: dict[str, str]) -> None:
        """Keep the files' texts. Nothing is imported until it is needed."""
        self.texts = texts  # by file, from the checkout's root

    def code(self, algorithm: str) -> Code:
        """Return the source code that an algorithm depends on, for its runs' fingerprints.

        It leaves out the other algorithms, and the registry of hparams, whose values are settings.
        """
        files = own_modules.reached_from(ALGORITHMS, self.texts.get)
        text = _without_unused(files.pop(ALGORITHMS), algorithm)
        code = Code(ALGORITHMS, text, tuple(sorted(files.items())))
        return replace(code, stored_as=code.text_digest)  # a checkout is named by its exact text

    @cached_property
    def package(self) -> str:
        """The private package name that its modules are imported under, so forks never clash."""
        return own_modules.package_of(self.texts)

    @cached_property
    def algorithms(self) -> ModuleType:
        """The checkout's module `algorithms`, set up to use the study's network as featurizer."""
        featurizer.install(self._module("networks"))  # first: a fork may import names from it
        return self._module("algorithms")

    @cached_property
    def registry(self) -> ModuleType:
        """The checkout's module `hparams_registry`."""
        return self._module("hparams_registry")

    def _module(self, name: str) -> ModuleType:
        """Import `domainbed.<name>` from the checkout, and turn any failure into a UserError."""
        try:
            return import_module(f"{self.package}.domainbed.{name}")
        except SyntaxError as error:
            raise UserError(f"{error.filename}:{error.lineno}: {error.msg}. Correct it.") from None
        except Exception as error:
            cure = " Install that package." if isinstance(error, ImportError) else ""
            raise UserError(f"{user_traceback(error) or error}.{cure}") from None


def checkout_at(path: str, code: OwnCode) -> Checkout:
    """Read the DomainBed checkout at `path`, and note that path in `code.checkouts`.

    `path` is the checkout's root or its folder `domainbed`. Raise Unavailable if it is neither.
    """
    for root in (user_path(path), user_path(path).parent):
        if code.text((root / ALGORITHMS).as_posix()) is not None:
            code.checkouts[path] = None
            return _read(root, code)
    raise Unavailable(f"{path} has no {ALGORITHMS}. Set `checkout` to your clone of DomainBed.")


def _read(root: Path, code: OwnCode) -> Checkout:
    """Read the checkout's algorithms, registry and networks, and the files that they import."""

    def text_of(file: str) -> str | None:
        """Return the text of a file under the checkout's root, or None if there is none."""
        return code.text((root / file).as_posix())

    texts: dict[str, str] = {}
    for start in (ALGORITHMS, REGISTRY, "domainbed/networks.py"):
        texts |= own_modules.reached_from(start, text_of)
    return _cached_checkout(tuple(sorted(texts.items())))


@lru_cache
def _cached_checkout(texts: _Texts) -> Checkout:
    """Return the same Checkout for the same texts, so that its modules are imported once."""
    return Checkout(dict(texts))


@lru_cache
def _without_unused(text: str, algorithm: str) -> str:
    """Return the source without the classes, functions and lists that `algorithm` never uses.

    Work on a new algorithm therefore does not retrain the baselines that share its file.
    """
    try:
        statements = ast.parse(text).body
    except SyntaxError:  # importing it names the line
        return text
    unused: dict[ast.stmt, str] = {}  # definitions that nothing has named yet
    used_names = {algorithm}
    for statement in statements:
        if name := _defined_name(statement):
            unused[statement] = name
        else:
            used_names.update(_names_in(statement))
    while reached := [statement for statement, name in unused.items() if name in used_names]:
        for statement in reached:
            del unused[statement]
            used_names.update(_names_in(statement))
    if used_names & {"globals", "eval"}:  # with these, the code may use anything
        return text
    dropped: set[int] = set()
    for statement in unused:
        dropped.update(range(statement.lineno, (statement.end_lineno or statement.lineno) + 1))
    lines = enumerate(text.split("\n"), 1)
    return "\n".join(line for number, line in lines if line.strip() and number not in dropped)


def _defined_name(statement: ast.stmt) -> str:
    """Return the name of the undecorated class, function or list that it defines, or else ""."""
    match statement:
        case ast.ClassDef(decorator_list=[]) | ast.FunctionDef(decorator_list=[]):
            return statement.name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.List()):
            return name
    return ""


def _names_in(statement: ast.stmt) -> Iterator[str]:
    """Yield every variable name that occurs in a statement."""
    return (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
