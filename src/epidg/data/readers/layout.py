"""Work out which of the three shapes a user's data has, and read it as samples by domain."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

from epidg.core.wording import join_truncated
from epidg.data.images import is_image
from epidg.data.kinds import FILE_KINDS, IMAGES, FileKind
from epidg.data.read_report import BY_THE_STUDY, ReadReport
from epidg.data.readers import folders, lists, suffixes
from epidg.data.readers.folders import files_under, listing, portable, samples_under
from epidg.data.readers.table import TableSettings
from epidg.data.samples import PARTS, Sample, name_key, natural
from epidg.errors import UserError

Domains = dict[str, list[Sample]]

_LAYOUTS = (
    "Expected <path>/<domain>/<class>/<image or clip>, a table or an array file for each domain "
    "(such as .csv, .xlsx, .parquet, .npz or .mat), or one table with "
    "`domain` and `label` columns."
)
_NOTES = re.compile(r"readme|licen[cs]e|citation|changelog|notice|copying", re.IGNORECASE)


def media_of(path: Path) -> FileKind:
    """Return the kind of the files in the class folders under `path`.

    It is images, unless another kind's files outnumber the images in two or more top folders.
    """
    folders_with: Counter[FileKind] = Counter()
    for domain in listing(path)[0] if path.is_dir() else ():
        nested = (file.name for child in listing(domain)[0] for file in files_under(child))
        first = list(islice(nested, 100))
        images = sum(map(IMAGES.matches, first))
        folders_with.update(k for k in FILE_KINDS.values() if sum(map(k.matches, first)) > images)
    return next((kind for kind, count in folders_with.most_common() if count >= 2), IMAGES)


def table_files(
    path: Path, settings: TableSettings, report: ReadReport, media: FileKind = IMAGES
) -> list[Path]:
    """Return the tables or feature files that make up the data, or none for class folders.

    `media` is the kind of file to expect in class folders, if the caller knows it.
    """
    if path.is_file():
        return [path]
    if media_of(path) is not IMAGES:
        return []
    children, files = listing(path)
    report.leave_out(BY_THE_STUDY, (f.name for f in files if settings.skips(f.name)))
    files = [file for file in files if not settings.skips(file.name)]
    tables = [file for file in files if file.suffix.lower() in suffixes.ALL]
    tables = [t for t in tables if t.suffix.lower() in suffixes.SURE or not _NOTES.match(t.name)]
    if any(map(is_image, (f.name for f in files))) or any(any(samples_under(c)) for c in children):
        lists_images = [table for table in tables if _names_images(table, settings)]
        if lists_images or any(any(samples_under(child)) for child in children):
            others = [table.name for table in tables if lists_images and table not in lists_images]
            report.leave_out("not a list of the images", others)
            return lists_images
    if not tables:
        if any(any(samples_under(child, media)) for child in children):
            return []
        held = join_truncated([entry.name for entry in children + files]) or "nothing"
        raise UserError(f"{path} holds no data that can be read (it has {held}). {_LAYOUTS}")
    report.leave_out(
        "not a table", (entry.name for entry in children + files if entry not in tables)
    )
    return tables


def _names_images(file: Path, settings: TableSettings) -> bool:
    """Return True if a table beside the image folders lists them."""
    from epidg.data.readers.names import roles_by_name
    from epidg.data.readers.parsing.formats import parse
    from epidg.data.readers.parsing.frame import Frame

    if file.suffix.lower() not in suffixes.DELIMITED | suffixes.PARQUET | suffixes.WORKBOOKS:
        return False
    try:
        frame = parse(file, settings)[0]
        return isinstance(frame, Frame) and "path" in roles_by_name(
            frame.names, settings.columns, file
        )
    except UserError:
        with file.open("rb") as raw:  # a damaged list must be refused, not passed over
            return bool(re.search(rb"(?i)\.(jpe?g|png|tiff?|bmp|webp)\b", raw.read(10_000)))


def read_folders(path: Path, report: ReadReport) -> Domains:
    report.roles |= {"domain": ["the top folders"], "label": ["the folders inside them"]}
    (children, files), media = listing(path), media_of(path)
    shelves = [child for child in children if _holds_only_lists(child, media)]
    children = [child for child in children if child not in shelves]
    if [child.name.lower() for child in children] == ["images"]:  # as Dassl lays it out
        children, _ = listing(children[0])

    places = [("", files), *(("", listing(shelf)[1]) for shelf in shelves)]
    places += [(name_key(portable(child.name)), listing(child)[1]) for child in children]
    others = [file for _, found in places for file in found if not lists.named_part(file)]
    domains: Domains = {}
    if all(child.name.lower() in PARTS and _depth(child, media) >= 2 for child in children):
        for part in children:  # <path>/<part>/<domain>/<class>/
            for folder in listing(part)[0]:
                found = folders.read_classes(
                    folder, PARTS[part.name.lower()], f"{part.name}/", others, media
                )
                domains.setdefault(_spelling(folder, domains), []).extend(found)
    else:
        if level := _needless_level(children, media):
            report.remarks.append(f"The classes are the folders inside each domain's {level}/.")
        for folder in children:
            if _spelling(folder, domains) in domains:
                raise UserError(
                    f"{path} has two folders for domain '{folder.name}'. Merge or rename them."
                )
            domains[portable(folder.name)] = folders.read_domain(folder / level, others, media)
    if empty := [domain for domain, samples in domains.items() if not samples]:
        raise UserError(
            f"{path}: no {media.noun}s in domain {join_truncated(repr(name) for name in empty)}. "
            f"Fill it as <domain>/<class>/<{media.noun}>, or remove the folder."
        )

    _apply_lists(domains, places, report)
    others = [file for file in others if not lists.named_part(file)]
    report.leave_out(
        f"not one of the {media.noun}s in a class folder",
        (file.relative_to(path) for file in others),
    )
    for samples in domains.values():
        samples.sort(key=lambda sample: natural(sample.name))
    return domains


def _needless_level(domains: list[Path], media: FileKind) -> str:
    """As in Office-31's `<domain>/images/<class>/`, which would otherwise be one class."""
    inside = [listing(domain)[0] for domain in domains]
    names = {folder.name for found in inside for folder in found}
    if len(names) == 1 and all(found and _depth(found[0], media) > 0 for found in inside):
        return "" if min(names).lower() in PARTS else min(names)
    return ""


def _spelling(folder: Path, domains: Domains) -> str:
    name = portable(folder.name)
    return next((known for known in domains if name_key(known) == name_key(name)), name)


def _depth(folder: Path, media: FileKind) -> int:
    file = next(samples_under(folder, media), None)
    return len(file.relative_to(folder).parts) - 1 if file else 0


def _holds_only_lists(folder: Path, media: FileKind) -> bool:
    return any(map(lists.named_part, listing(folder)[1])) and not next(
        samples_under(folder, media), None
    )


def _apply_lists(
    domains: Domains, places: list[tuple[str, list[Path]]], report: ReadReport
) -> None:
    keys = {name_key(domain) for domain in domains}
    found = []
    for folder_domain, files in places:
        for file in files:
            if named := lists.named_part(file):
                if named[0] and named[0] not in keys:
                    raise UserError(
                        f"{file} looks like a split list, but there is no domain '{named[0]}'. "
                        f"Name it after one of {join_truncated(domains, 10)}, or move it away."
                    )
                found.append((named[0] or folder_domain, named[1], file))
    if not found:
        return
    one_folder = len({sample.label for samples in domains.values() for sample in samples}) == 1
    if one_folder:
        report.roles["label"] = ["the lists"]
    lists.assign_parts(domains, found, take_labels=one_folder)
    for domain, samples in domains.items():
        parts = {sample.part for sample in samples}
        if "" in parts and "train" in parts:
            domains[domain] = [sample for sample in samples if sample.part]
            unlisted = (f"{domain}/{sample.name}" for sample in samples if not sample.part)
            report.leave_out("not in any split list", unlisted)
        elif len(parts) > 1:  # only held-out parts are listed: the rest is for training
            for sample in samples:
                sample.part = sample.part or "train"
