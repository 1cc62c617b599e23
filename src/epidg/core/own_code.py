"""A project's own code: `methods/<name>.py`, `networks/<name>.py` and `metrics/<name>.py`.

A file defines one method, network or metric. Its code, and that of the project's modules which it
imports, is part of its runs' fingerprints. Comments, docstrings, layout and titles are not. A
launch keeps the texts that it planned with, so a later edit does not change the waiting jobs.

results/<study>/code/<outline digest>.json   the digest that this code's results are stored under
"""

import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from epidg.core import own_modules
from epidg.core.code_outline import outlines
from epidg.core.files import fingerprint, read_json, write_json
from epidg.core.text import keyword, read_text
from epidg.core.wording import join_truncated
from epidg.errors import UserError

T = TypeVar("T")

METHODS_FOLDER, NETWORKS_FOLDER, METRICS_FOLDER = "methods", "networks", "metrics"


@dataclass(frozen=True)
class Code:
    """One file of a project, with the project's modules that it imports."""

    file: str
    text: str
    imports: tuple[tuple[str, str], ...] = ()  # the project's modules, as (file, text)
    stored_as: str = ""  # the digest that the project already stores its results under

    @property
    def digest(self) -> str:
        """Return the digest that stands for this code in the fingerprints of runs and scores."""
        return self.stored_as or self.outline_digest

    @property
    def outline_digest(self) -> str:
        """Return a digest that ignores comments, docstrings, layout and titles."""
        files = [file for file, _ in self.imports]
        return fingerprint([files, outlines((self.text, *(text for _, text in self.imports)))])

    @property
    def text_digest(self) -> str:
        """Return a digest of the exact text, by which earlier releases named their results."""
        return fingerprint([self.text, self.imports] if self.imports else self.text)

    def is_named_by(self, digest: str) -> bool:
        """Return True if a model's file that holds this digest was made by this code."""
        without_imports = fingerprint(self.text)  # as the first release wrote it
        return digest in (self.digest, self.outline_digest, self.text_digest, without_imports)

    def run(self) -> ModuleType:
        """Import the file. An error in it becomes a UserError that names the line."""
        try:
            return own_modules.load(self.file, {self.file: self.text, **dict(self.imports)})
        except SyntaxError as error:
            place = f"{error.filename}:{error.lineno}"
            raise UserError(f"{place}: {error.msg}. Correct that line.") from None
        except Exception as error:
            raise UserError(user_traceback(error) or f"{self.file}: {error}") from None


class OwnCode:
    """Finds a project's methods, networks and metrics, and reads each file only once."""

    def __init__(self, frozen: dict[str, str] | None = None, project: Path = Path()) -> None:
        """Prepare to read the user's Python files from the folder `project`.

        If `frozen` is given, the texts in it, by file name, are used in place of the files on disk.
        """
        self._frozen, self._project = frozen, project
        self.used: dict[str, str] = dict(frozen or {})  # texts, by file
        self._codes: dict[str, Code] = {}
        self.checkouts: dict[str, None] = {}  # the DomainBed checkouts that the studies name

    def files(self, folder: str) -> dict[str, str]:
        """Return the paths of a folder's Python files, by the names that a study uses for them."""
        on_disk = (f"{folder}/{path.name}" for path in sorted(self._project.glob(f"{folder}/*.py")))
        paths = map(Path, on_disk if self._frozen is None else self._frozen)
        return {
            keyword(path.stem): path.as_posix()
            for path in paths
            if path.parent == Path(folder) and not path.name.startswith((".", "_"))
        }

    def source(self, folder: str, name: str) -> Code | None:
        """Return the code of the method, network or metric with this name, if there is any."""
        if not (file := self.files(folder).get(name)):
            return None
        if file not in self._codes:
            texts = own_modules.reached_from(file, self.text)
            code = Code(file, texts.pop(file), tuple(sorted(texts.items())))
            self._codes[file] = replace(code, stored_as=self._digest_in_use(code))
        return self._codes[file]

    def _digest_in_use(self, code: Code) -> str:
        """Return the digest under which the project stores this code's results.

        That is the digest of its outline, unless an earlier release has stored results for it.
        """
        if notes := sorted(self._project.glob(f"results/*/code/{code.outline_digest}.json")):
            return str(read_json(notes[0])["digest"])
        earlier = code.text_digest
        for record in self._project.glob("results/*/records/*/*/*/*.json"):
            with suppress(FileNotFoundError):  # a running job has just deleted it
                if earlier.encode() in record.read_bytes():
                    return earlier
        return code.outline_digest

    def record_digests(self, study_folder: Path) -> None:
        """Save, in the study's folder, the digest that names the results of each code file in use.

        The same digest is then found again after an edit that only changes comments or layout.
        """
        for code in self._codes.values():
            note = study_folder / "code" / f"{code.outline_digest}.json"
            if not note.exists():
                write_json(note, {"digest": code.digest})

    def find(self, folder: str, name: str, base: type[T]) -> type[T] | None:
        """Return the subclass of `base` that `<folder>/<name>.py` defines, or None if no file."""
        if not (code := self.source(folder, name)):
            return None
        if code not in _DEFINED:
            _DEFINED[code] = _define(code, base)
        return _DEFINED[code]

    def text(self, file: str) -> str | None:
        """Return a file's text as it was when it was first read, or None if it does not exist."""
        if file not in self.used and self._frozen is None and (self._project / file).is_file():
            self.used[file] = read_text(self._project / file)
        return self.used.get(file)


_DEFINED: dict[Code, type[Any]] = {}


def _define(code: Code, base: type[Any]) -> type[Any]:
    """Run a file, and return the subclass of `base` that it defines.

    Classes that serve as a base for another class in the file do not count. Exactly one must
    remain.
    """
    module = code.run()
    defined: set[type[Any]] = {
        kind
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, base) and kind.__module__ == module.__name__
    }
    leaves = [kind for kind in defined if defined.isdisjoint(kind.__subclasses__())]
    if len(leaves) != 1:
        names = join_truncated(sorted(kind.__name__ for kind in leaves)) or "none"
        raise UserError(
            f"{code.file} should define one subclass of {base.__name__}, but defines {names}. "
            "Give each a file of its own."
        )
    leaves[0].code = code
    return leaves[0]


def user_traceback(error: BaseException) -> str:
    """Describe an error with the line of the project's code that raised it.

    Return "" if none of the project's code is in the traceback.
    """
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(own_modules.PREFIX)
    ]
    return f"{places[-1]}: {type(error).__name__}: {error}" if places else ""
