"""Work out which of the three shapes a user's data has, and read it as samples by domain."""

from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated, plural
from epidg.data import folders, lists
from epidg.data.folders import images_under, listing, portable
from epidg.data.samples import PARTS, Sample, name_key, natural
from epidg.data.tables import reading
from epidg.data.tables.table import TableSettings

Domains = dict[str, list[Sample]]

_LAYOUTS = (
    "Expected <path>/<domain>/<class>/<image>, a feature file for each domain (.mat, .npz, .h5, "
    ".csv, .parquet), or one table with `domain` and `label` columns."
)


def table_files(path: Path, settings: TableSettings) -> list[Path]:
    """The tables or feature files that make up the data. None if it is image folders."""
    if path.is_file():
        return [path]
    children, files = listing(path)
    tables = [file for file in files if file.suffix.lower() in reading.SUFFIXES]
    if not any(next(images_under(child), None) for child in children):
        if not tables:
            held = join_truncated([entry.name for entry in children + files]) or "nothing"
            raise UserError(f"{path} holds no data that can be read (it has {held}). {_LAYOUTS}")
        return tables
    return [table for table in tables if _names_images(table, settings)]


def _names_images(file: Path, settings: TableSettings) -> bool:
    """Whether a table beside the image folders lists them. Any other table is just a table."""
    from epidg.data.tables.delimited import Delimited
    from epidg.data.tables.table import find_roles

    try:
        if file.suffix.lower() in reading.DELIMITED:
            names = Delimited(file, settings).names
        elif file.suffix.lower() in reading.PARQUET:
            import pyarrow.parquet as pq

            names = pq.read_schema(file).names
        else:
            return False
    except (UserError, OSError, ValueError):
        return False
    return "path" in find_roles(names, settings.columns, file)


def read_folders(path: Path) -> tuple[Domains, list[str]]:
    """The domains, and notes on what was left out."""
    children, files = listing(path)
    shelves = [child for child in children if _holds_only_lists(child)]
    children = [child for child in children if child not in shelves]
    if [child.name.lower() for child in children] == ["images"]:  # as Dassl lays it out
        children, _ = listing(children[0])

    domains: Domains = {}
    if all(child.name.lower() in PARTS and _depth(child) >= 2 for child in children):
        for part in children:  # <path>/<part>/<domain>/<class>/
            for folder in listing(part)[0]:
                found = folders.read_classes(folder, PARTS[part.name.lower()], f"{part.name}/")
                domains.setdefault(_spelling(folder, domains), []).extend(found)
    else:
        for folder in children:
            if _spelling(folder, domains) in domains:
                raise UserError(
                    f"{path} has two folders for domain '{folder.name}'. Merge or rename them."
                )
            domains[portable(folder.name)] = folders.read_domain(folder)
    if empty := [domain for domain, samples in domains.items() if not samples]:
        raise UserError(
            f"{path}: no images in domain {join_truncated(repr(name) for name in empty)}. "
            "Fill it as <domain>/<class>/<image>, or remove the folder."
        )

    places = [("", files), *(("", listing(shelf)[1]) for shelf in shelves)]
    places += [(name_key(portable(child.name)), listing(child)[1]) for child in children]
    notes = _apply_lists(domains, places)
    for samples in domains.values():
        samples.sort(key=lambda sample: natural(sample.name))
    return domains, notes


def _spelling(folder: Path, domains: Domains) -> str:
    name = portable(folder.name)
    return next((known for known in domains if name_key(known) == name_key(name)), name)


def _depth(folder: Path) -> int:
    image = next(images_under(folder), None)
    return len(image.relative_to(folder).parts) - 1 if image else 0


def _holds_only_lists(folder: Path) -> bool:
    return any(map(lists.named_part, listing(folder)[1])) and not next(images_under(folder), None)


def _apply_lists(domains: Domains, places: list[tuple[str, list[Path]]]) -> list[str]:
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
        return []
    lists.assign_parts(domains, found)
    notes = []
    for domain, samples in domains.items():
        parts = {sample.part for sample in samples}
        if "" in parts and "train" in parts:
            domains[domain] = [sample for sample in samples if sample.part]
            unlisted = plural(len(samples) - len(domains[domain]), "image")
            notes.append(f"Left out of {domain}, being in no split list: {unlisted}.")
        elif len(parts) > 1:  # only held-out parts are listed: the rest is for training
            for sample in samples:
                sample.part = sample.part or "train"
    return notes
