"""Keep a project's data, and all that is made of its samples, out of git."""

import codecs
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from epidg.core.files import atomic
from epidg.data.dataset import Dataset
from epidg.data.kinds import SampleKind
from epidg.data.own import OwnData
from epidg.data.read_report import ReadReport
from epidg.data.readers import layout
from epidg.project import DOWNLOADS, NOT_FOR_GIT, PREPARED, PRETRAINED, RAW, RESULTS, UNPACKED

_HEADING = "# From epidg: data, models and what is made from the records stay out of git."
_ALWAYS = (
    "/.snakemake/",
    "/logs/",
    # All files in data/, except DVC's pointers. Git looks for those only in folders that it sees.
    "/data/**",
    "!/data/**/",
    "!/data/**/*.dvc",
    *(f"/{folder}/" for folder in (DOWNLOADS, PREPARED, PRETRAINED, RAW, UNPACKED)),
    "*.safetensors",
    *(f"/{RESULTS}{pattern}" for pattern in NOT_FOR_GIT),
)


def update(project: Path = Path(), data: Iterable[Path] = ()) -> None:
    """Add epidg's usual patterns to the project's `.gitignore`, and one for each path in `data`.

    Data outside the project is listed only if one git repository holds both.
    """
    project = project.resolve()
    repository = next((f for f in (project, *project.parents) if (f / ".git").exists()), project)
    patterns = {repository: [], project: list(_ALWAYS)}
    for path in data:
        # Git must skip a link to the data, and also the data behind it.
        for place in sorted({Path(os.path.abspath(project / path)), (project / path).resolve()}):
            if place.is_relative_to(project / "data") or project.is_relative_to(place):
                continue
            folder = project if place.is_relative_to(project) else repository
            if place.is_relative_to(folder):
                patterns[folder].append(_pattern_for(place.relative_to(folder)))
    for folder, lines in patterns.items():
        _add(folder / ".gitignore", lines)


def paths_of(dataset: Dataset, kind: SampleKind) -> list[Path]:
    """Return the files and folders that hold a study's own data, if they are on this machine."""
    if not isinstance(dataset, OwnData) or not dataset.path.exists():
        return []
    paths = {dataset.path}
    if Path.cwd().is_relative_to(dataset.path.resolve()):  # git must still see the project
        paths = set(layout.table_files(dataset.path, dataset.settings, ReadReport()))
    if kind.is_in_files:  # a table may list files that lie elsewhere
        contents = (content for domain in dataset.domains.values() for content in domain.contents)
        # A file's own name may be a patient's, so it must not get into the list.
        patterns = {file.with_stem("*") for file in contents if isinstance(file, Path)}
        paths |= {_outermost(files, dataset.path) for files in patterns}
    return sorted(paths)


def _outermost(files: Path, data: Path) -> Path:
    """Return the path for git to ignore, so that it skips the sample files that a table lists.

    That is the largest folder that contains `files`, but neither the table `data` nor the project.
    If there is no such folder, it is the pattern `files` itself.
    """
    files, data = Path(os.path.abspath(files)), Path(os.path.abspath(data))
    around_data = {*data.parents, Path.cwd(), *Path.cwd().parents}
    return [path for path in (files, *files.parents) if path not in around_data][-1]


def _pattern_for(path: Path) -> str:
    """Return a gitignore pattern for this relative path, with `[` and the like escaped."""
    return "/" + re.sub(r"[\\\[]| $", r"\\\g<0>", path.as_posix()).replace("\n", "?")


def _add(file: Path, patterns: Sequence[str]) -> None:
    """Add the patterns that a `.gitignore` file lacks, at its top.

    Git obeys the last line that matches, so the user's own lines keep the last word.
    """
    written = file.read_bytes() if file.exists() else b""
    lines = written.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    present = {os.fsdecode(line.rstrip(b"\r\n")) for line in lines}
    if missing := [pattern for pattern in dict.fromkeys(patterns) if pattern not in present]:
        others = [line for line in lines if line.rstrip() != _HEADING.encode()]
        added = os.fsencode("\n".join([_HEADING, *missing, ""]))
        with atomic(file) as partial:
            partial.write_bytes(added + b"".join(others))
