"""The project's modules that an own method or network imports, such as `methods/_losses.py`.

They are found by reading import statements, and run from texts in memory, as members of a private
package. So every command imports them in the same way, and two versions of a module never mix.
"""

import ast
import builtins
import linecache
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

from epidg.core.files import fingerprint

PREFIX = "epidg_own_"


def reached_from(start: str, text_of: Callable[[str], str | None]) -> dict[str, str]:
    """Return the texts of the file `start` and of the project's files that it imports.

    Indirect imports count too. `text_of` returns a file's text, or None if the project lacks it.
    """
    texts: dict[str, str] = {}
    waiting = [start]
    while waiting:
        file = waiting.pop()
        if file not in texts and (text := text_of(file)) is not None:
            texts[file] = text
            waiting += _imported_files(file, text)
    return texts


@lru_cache(maxsize=256)
def _imported_files(file: str, text: str) -> list[str]:
    """Return the paths of all files that this file's imports could mean, existing or not."""
    files = []
    try:
        statements = list(ast.walk(ast.parse(text)))
    except SyntaxError:  # it is reported, with its line, when the file is run
        return []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules = [alias.name.split(".") for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            package = list(PurePosixPath(file).parts[: -statement.level]) if statement.level else []
            package += statement.module.split(".") if statement.module else []
            modules = [[*package, alias.name] for alias in statement.names]
        else:
            continue
        for parts in modules:
            for length in range(1, len(parts) + 1):  # a module's packages are run too
                path = "/".join(parts[:length])
                files += [f"{path}.py", f"{path}/__init__.py"]
    return files


def package_of(texts: dict[str, str]) -> str:
    """Make these texts (by file name) importable as a private package, and return its name."""
    return _Package(PREFIX + fingerprint(texts), texts).name


def load(file: str, texts: dict[str, str]) -> ModuleType:
    """Run `file` as a module, and return it. `texts` holds it and the files that it may import."""
    package = _Package(PREFIX + fingerprint([file, texts]), texts)
    # Not by `import_module`, since a file's name may be no module's, like `my.method.py`.
    folder, _, name = file.removesuffix(".py").rpartition("/")
    parent = import_module(f"{package.name}.{folder}").__name__
    module = ModuleType(f"{parent}.{name}")
    module.__package__ = parent
    sys.modules[module.__name__] = module  # where pydantic and dataclasses look names up
    package.run(file, module)
    return module


class _Package(MetaPathFinder, Loader):
    """An import hook that serves a private package's modules from texts in memory."""

    def __init__(self, name: str, texts: dict[str, str]) -> None:
        """Make these source `texts`, by file name, importable as the package `name`.

        The import hook stays installed until the process ends.
        """
        self.name, self._texts = name, texts
        self._top_level = {file.removesuffix(".py").partition("/")[0] for file in texts}
        sys.meta_path.insert(0, self)  # never removed, since a function may import much later

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Tell Python's import system how to load a module, or return None if it is not ours."""
        first, *rest = fullname.split(".")
        place = "/".join(rest)
        if first != self.name:
            return None
        if f"{place}.py" in self._texts:
            return ModuleSpec(fullname, self, origin=f"{place}.py")
        if not rest or any(file.startswith(f"{place}/") for file in self._texts):
            spec = ModuleSpec(fullname, self, origin=f"{place}/__init__.py")
            spec.submodule_search_locations = [place or "."]  # for compiled extensions
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Run a module's source text for Python's import system. A bare folder has none to run."""
        if module.__spec__ and (file := module.__spec__.origin or "") in self._texts:
            self.run(file, module)

    def run(self, file: str, module: ModuleType) -> None:
        """Execute a file's text in `module`, so that it imports the project's files from here."""
        text = self._texts[file]
        linecache.cache[file] = len(text), None, text.splitlines(True), file  # for tracebacks
        module.__file__ = file
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Act as `__import__`, but take the project's modules from this private package."""
        top = name.partition(".")[0]
        if level or top not in self._top_level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]
