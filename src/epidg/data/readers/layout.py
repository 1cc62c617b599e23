"""Tell whether a user's data is class folders or tables, and read it if it is class folders."""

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
    if not path.is_dir():
        return IMAGES
    votes: Counter[FileKind] = Counter()
    for domain in listing(path)[0]:
        names = (file.name for child in listing(domain)[0] for file in files_under(child))
        first_names = list(islice(names, 100))
        images = sum(map(IMAGES.matches, first_names))
        for kind in FILE_KINDS.values():
            if sum(map(kind.matches, first_names)) > images:
                votes[kind] += 1
    return next((kind for kind, count in votes.most_common() if count >= 2), IMAGES)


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
    has_image_folders = any(any(samples_under(child)) for child in children)
    if has_image_folders or any(is_image(file.name) for file in files):
        image_lists = [table for table in tables if _names_images(table, settings)]
        if image_lists:
            others = [table.name for table in tables if table not in image_lists]
            report.leave_out("not a list of the images", others)
            return image_lists
        if has_image_folders:
            return []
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
    """Return the samples in the class folders under `path`, by domain.

    Their parts come from train/val/test folders or from split lists, if the data has either.
    """
    report.roles |= {"domain": ["the top folders"], "label": ["the folders inside them"]}
    children, files = listing(path)
    media = media_of(path)
    list_folders = [child for child in children if _holds_only_lists(child, media)]
    children = [child for child in children if child not in list_folders]
    if [child.name.lower() for child in children] == ["images"]:  # as Dassl lays it out
        children, _ = listing(children[0])

    # Where split lists may lie: the domain that a folder stands for (or ""), and its files.
    places = [("", files), *(("", listing(list_folder)[1]) for list_folder in list_folders)]
    places += [(name_key(portable(child.name)), listing(child)[1]) for child in children]
    others = [file for _, candidates in places for file in candidates if not lists.named_part(file)]
    domains: Domains = {}
    if all(child.name.lower() in PARTS and _depth(child, media) >= 2 for child in children):
        for part in children:  # <path>/<part>/<domain>/<class>/
            for folder in listing(part)[0]:
                samples_in_part = folders.read_classes(
                    folder, PARTS[part.name.lower()], f"{part.name}/", others, media
                )
                domains.setdefault(_spelling(folder, domains), []).extend(samples_in_part)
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
    """Return the name of a folder that lies between every domain and its classes, or "".

    Office-31 has `<domain>/images/<class>/`, where `images` would otherwise be the only class.
    """
    inside = [listing(domain)[0] for domain in domains]
    names = {folder.name for subfolders in inside for folder in subfolders}
    if len(names) == 1 and all(
        subfolders and _depth(subfolders[0], media) > 0 for subfolders in inside
    ):
        [name] = names
        return "" if name.lower() in PARTS else name
    return ""


def _spelling(folder: Path, domains: Domains) -> str:
    """Return a folder's domain name, in the spelling that `domains` already has for it if any."""
    name = portable(folder.name)
    return next((known for known in domains if name_key(known) == name_key(name)), name)


def _depth(folder: Path, media: FileKind) -> int:
    """Return how many levels of folders lie between this folder and its first sample."""
    file = next(samples_under(folder, media), None)
    return len(file.relative_to(folder).parts) - 1 if file else 0


def _holds_only_lists(folder: Path, media: FileKind) -> bool:
    """Return True if a folder has split lists and no samples, so that it is not a domain."""
    has_lists = any(lists.named_part(file) for file in listing(folder)[1])
    return has_lists and not any(samples_under(folder, media))


def _apply_lists(
    domains: Domains, places: list[tuple[str, list[Path]]], report: ReadReport
) -> None:
    """Set the samples' parts from the split lists among the files in `places`.

    If there is a training list, the samples that no list names are removed and reported.
    """
    keys = {name_key(domain) for domain in domains}
    split_lists = []
    for folder_domain, files in places:
        for file in files:
            if named := lists.named_part(file):
                list_domain, part = named
                if list_domain and list_domain not in keys:
                    raise UserError(
                        f"{file} looks like a split list, but there is no domain '{list_domain}'. "
                        f"Name it after one of {join_truncated(domains, 10)}, or move it away."
                    )
                split_lists.append((list_domain or folder_domain, part, file))
    if not split_lists:
        return
    has_one_class = len({sample.label for samples in domains.values() for sample in samples}) == 1
    if has_one_class:
        report.roles["label"] = ["the lists"]
    lists.assign_parts(domains, split_lists, take_labels=has_one_class)
    for domain, samples in domains.items():
        parts = {sample.part for sample in samples}
        if "" in parts and "train" in parts:
            domains[domain] = [sample for sample in samples if sample.part]
            unlisted = (f"{domain}/{sample.name}" for sample in samples if not sample.part)
            report.leave_out("not in any split list", unlisted)
        elif len(parts) > 1:  # only held-out parts are listed: the rest is for training
            for sample in samples:
                sample.part = sample.part or "train"
