"""A project's own code: `methods/<name>.py`, `networks/<name>.py` and `metrics/<name>.py`.

A file defines one thing. Its text, and that of the project's modules which it imports, is part
of its runs' fingerprints. A launch keeps the texts that it planned with, so an edit cannot reach
jobs that are waiting.
"""

import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from epidg.core import own_modules
from epidg.core.files import fingerprint
from epidg.core.text import keyword, read_text
from epidg.core.wording import join_truncated
from epidg.errors import UserError

T = TypeVar("T")

METHODS_FOLDER, NETWORKS_FOLDER, METRICS_FOLDER = "methods", "networks", "metrics"


@dataclass(frozen=True)
class Code:
    file: str
    text: str
    imports: tuple[tuple[str, str], ...] = ()  # the project's modules, as (file, text)

    @property
    def digest(self) -> str:
        return fingerprint([self.text, self.imports] if self.imports else self.text)

    def run(self) -> ModuleType:
        try:
            return own_modules.load(self.file, {self.file: self.text, **dict(self.imports)})
        except SyntaxError as error:
            place = f"{error.filename}:{error.lineno}"
            raise UserError(f"{place}: {error.msg}. Correct that line.") from None
        except Exception as error:
            raise UserError(user_traceback(error) or f"{self.file}: {error}") from None


class OwnCode:
    def __init__(self, frozen: dict[str, str] | None = None, project: Path = Path()) -> None:
        """`frozen` is an earlier `used`, to be taken in place of the project's files."""
        self._frozen, self._project = frozen, project
        self.used: dict[str, str] = dict(frozen or {})  # texts, by file
        self._codes: dict[str, Code] = {}
        self.checkouts: dict[str, None] = {}  # of DomainBed, that the project's studies name

    def files(self, folder: str) -> dict[str, str]:
        """By the name that a study knows them by."""
        found = (f"{folder}/{path.name}" for path in sorted((self._project / folder).glob("*.py")))
        paths = map(Path, found if self._frozen is None else self._frozen)
        return {
            keyword(path.stem): path.as_posix()
            for path in paths
            if path.parent == Path(folder) and not path.name.startswith((".", "_"))
        }

    def source(self, folder: str, name: str) -> Code | None:
        if not (file := self.files(folder).get(name)):
            return None
        if file not in self._codes:
            texts = own_modules.reached_from(file, self.text)
            self._codes[file] = Code(file, texts.pop(file), tuple(sorted(texts.items())))
        return self._codes[file]

    def find(self, folder: str, name: str, base: type[T]) -> type[T] | None:
        if not (code := self.source(folder, name)):
            return None
        if code not in _DEFINED:
            _DEFINED[code] = _define(code, base)
        return _DEFINED[code]

    def text(self, file: str) -> str | None:
        if file not in self.used and self._frozen is None and (self._project / file).is_file():
            self.used[file] = read_text(self._project / file)
        return self.used.get(file)


_DEFINED: dict[Code, type[Any]] = {}


def _define(code: Code, base: type[Any]) -> type[Any]:
    module = code.run()
    own: set[type[Any]] = {
        kind
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, base) and kind.__module__ == module.__name__
    }
    last = [kind for kind in own if own.isdisjoint(kind.__subclasses__())]
    if len(last) != 1:
        names = join_truncated(sorted(kind.__name__ for kind in last)) or "none"
        raise UserError(
            f"{code.file} should define one subclass of {base.__name__}, but defines {names}. "
            "Give each a file of its own."
        )
    last[0].code = code
    return last[0]


def user_traceback(error: BaseException) -> str:
    """The error with the last line of the project's own code that it passed, if it passed any."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(own_modules.PREFIX)
    ]
    return f"{places[-1]}: {type(error).__name__}: {error}" if places else ""
