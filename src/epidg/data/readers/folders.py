"""Read one domain from `<class>/<image>` or `<train|val|test>/<class>/<image>` folders."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from epidg.core.wording import join_truncated
from epidg.data.kinds import IMAGES, FileKind
from epidg.data.samples import PARTS, Sample, natural
from epidg.errors import UserError

_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


def is_junk(name: str) -> bool:
    """Return True for a hidden file, or one that an operating system or an editor leaves."""
    return name.startswith((".", "~$")) or name.lower() in _JUNK


def listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's subfolders and its files, each sorted, without hidden and system files."""
    try:
        entries = [entry for entry in os.scandir(folder) if not is_junk(entry.name)]
        entries.sort(key=lambda entry: natural(entry.name))
        folders = [folder / entry.name for entry in entries if entry.is_dir()]
        files = [folder / entry.name for entry in entries if not entry.is_dir()]
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {error.strerror}.") from None
    for file in files:
        if not file.suffix and not file.exists():
            raise UserError(f"{file} is a link to nothing. Mend the link or remove it.")
    return folders, files


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the files in a folder at any depth, and follow links.

    `above` holds the folders that are being walked already, so that a link cannot cause a loop.
    """
    real = folder.resolve()
    if real in above or any(real in parent.parents for parent in above):
        return  # a link back up the tree
    folders, files = listing(folder)
    yield from files
    for child in folders:
        yield from files_under(child, above | {real})


def samples_under(folder: Path, media: FileKind = IMAGES) -> Iterator[Path]:
    """Yield the files of this kind that lie in the folder, at any depth."""
    return (file for file in files_under(folder) if media.matches(file.name))


def portable(name: str) -> str:
    """Return a file's name in a form that is valid UTF-8, and the same on macOS and Linux."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def as_on_disk(path: Path) -> Path:
    """Return the path as this disk spells it, if it differs only in case or Unicode form.

    A table that was written on macOS or Windows may spell its files' names differently.
    """
    if os.path.lexists(path) or path.parent == path:
        return path
    folder = as_on_disk(path.parent)
    names = os.listdir(folder) if folder.is_dir() else []
    matches = [
        name for name in names if portable(name).casefold() == portable(path.name).casefold()
    ]
    return folder / (matches[0] if len(matches) == 1 else path.name)


def read_domain(
    folder: Path, others: list[Path] | None = None, media: FileKind = IMAGES
) -> list[Sample]:
    """Return the samples in a domain's class folders, which may be inside train/val/test.

    Files that are not samples are added to the list `others`.
    """
    children, _ = listing(folder)
    parts = [child for child in children if child.name.lower() in PARTS]
    # `train` is also a class, in a set of vehicles. A part has class folders inside it.
    if not any(listing(part)[0] for part in parts):
        return read_classes(folder, others=others, media=media)
    if strays := [child.name for child in children if child not in parts]:
        raise UserError(
            f"{folder} holds both parts ({join_truncated(part.name for part in parts)}) "
            f"and other folders ({join_truncated(strays)}). "
            f"Move the class folders into a part, or out of {folder.name}."
        )
    return [
        sample
        for part in parts
        for sample in read_classes(part, PARTS[part.name.lower()], f"{part.name}/", others, media)
    ]


def read_classes(
    folder: Path,
    part: str = "",
    prefix: str = "",
    others: list[Path] | None = None,
    media: FileKind = IMAGES,
) -> list[Sample]:
    """Return the samples in a folder that has a subfolder for each class.

    Each gets this `part`, and a name that starts with `prefix`. Files that are not samples are
    added to the list `others`.
    """
    classes, files = listing(folder)
    if strays := [file.name for file in files if media.matches(file.name)]:
        message = (
            f"{folder} has {media.noun}s that are in no class folder: {join_truncated(strays, 3)}. "
            f"The layout is <path>/<domain>/<class>/<{media.noun}>."
        )
        if media is IMAGES:
            message += " Or give a table with the columns `path`, `label` and `domain`."
        raise UserError(message)
    depth, samples, other_files = len(folder.parts), [], files
    for child in classes:
        for file in files_under(child, frozenset([folder.resolve()])):
            if media.matches(file.name):
                name = portable(prefix + "/".join(file.parts[depth:]))
                samples.append(Sample(name, portable(child.name), file, part))
            else:
                other_files.append(file)
    if others is not None:
        others += other_files
    return samples
