"""Split lists: text files that name the images of a part, one to a line, maybe with a label."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from epidg.core.text import read_text
from epidg.core.wording import join_truncated, plural
from epidg.data.images import FOREIGN_SUFFIXES, SUFFIXES
from epidg.data.readers.folders import portable
from epidg.data.readers.table import label_text
from epidg.data.samples import PARTS, Sample, name_key
from epidg.errors import UserError

LIST_SUFFIXES = (".txt", ".lst", ".list")

_NAME = re.compile(rf"(?:(.+?)[_. -])?({'|'.join(PARTS)})(?:[_-](?:kfold|list))?", re.IGNORECASE)
_ENDINGS = "|".join(re.escape(suffix) for suffix in SUFFIXES | FOREIGN_SUFFIXES)
_GAP = r"""\s,;|"'"""
_LINE = re.compile(rf"[{_GAP}]*(.+(?:{_ENDINGS}))(?:[{_GAP}]+(.*?))?[{_GAP}]*", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    file: Path
    line: int
    path: str
    label: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


def named_part(file: Path) -> tuple[str, str] | None:
    """The domain, which may be empty, and the part that a list's name stands for."""
    found = _NAME.fullmatch(file.stem) if file.suffix.lower() in LIST_SUFFIXES else None
    return (name_key(found[1] or ""), PARTS[found[2].lower()]) if found else None


def read_list(file: Path) -> list[Listed]:
    listed: list[Listed] = []
    header: set[str] = set()
    for number, line in enumerate(read_text(file).split("\n"), 1):
        line = line.replace("\xa0", " ").lstrip("\ufeff")
        if not re.search(rf"[^{_GAP}]", line) or line.lstrip(' "').startswith(("#", "```")):
            continue
        if found := _LINE.fullmatch(line):
            path = portable(re.sub(r"[\\/]+", "/", found[1]))
            listed.append(Listed(file, number, path, label_text(found[2] or "")))
        elif not listed and not re.match(r"\S+/\S+", line.strip()):
            header.add(line)  # a title or a header
        elif line not in header:
            raise UserError(
                f"{file}, line {number}: '{line[:60]}' names no image. "
                "Write `<domain>/<class>/<image>`, then a label if you like, or remove the line."
            )
    if not listed:
        raise UserError(f"{file} names no image. Write one `<domain>/<class>/<image>` to a line.")
    return listed


def assign_parts(
    domains: dict[str, list[Sample]], lists: list[tuple[str, str, Path]], take_labels: bool = False
) -> None:
    """Set the part of each listed sample. A list is (its domain or "", its part, its file)."""
    index: dict[str, list[tuple[str, Sample]]] = defaultdict(list)
    for domain, samples in domains.items():
        for sample in samples:
            index[sample.name.rpartition("/")[2].casefold()].append((domain, sample))
    claims: dict[str, dict[int, tuple[Sample, dict[str, Listed]]]] = defaultdict(dict)
    for own_domain, part, file in lists:
        absent = []
        numbering: dict[tuple[str, str, str], tuple[str, Listed]] = {}
        for entry in read_list(file):
            found = _match(entry, own_domain, index)
            if found is None:
                absent.append(f"line {entry.line}: {entry.path}")
                continue
            domain, sample = found
            if not take_labels:
                _check_label(entry, domain, sample, numbering)
            claims[domain].setdefault(id(sample), (sample, {}))[1][part] = entry
        if absent:
            raise UserError(
                f"{file} names {plural(len(absent), 'image')} that cannot be found: "
                f"{join_truncated(absent, 3)}. Add the images, or correct the list."
            )
    for claimed in claims.values():
        # PACS's test list is the whole domain: it says what to score, and holds nothing back.
        whole = all("test" in parts and len(parts) > 1 for _, parts in claimed.values())
        for sample, parts in claimed.values():
            if whole:
                del parts["test"]
            if len(parts) > 1:
                first, second = list(parts.values())[:2]
                raise UserError(
                    f"{second}: {second.path} is also in {first}. An image belongs to one part."
                )
            [sample.part] = parts
            if take_labels:
                sample.label = parts[sample.part].label


def _match(
    entry: Listed, own_domain: str, index: dict[str, list[tuple[str, Sample]]]
) -> tuple[str, Sample] | None:
    """The sample whose path and the listed one end alike. Lists differ in how much they give."""
    wanted = name_key(entry.path).removeprefix("./").split("/")
    matches = []
    for domain, sample in index.get(entry.path.rpartition("/")[2].casefold(), []):
        ours = [name_key(domain), *name_key(sample.name).split("/")]
        shared = min(len(ours), len(wanted))
        if ours[-shared:] == wanted[-shared:] and own_domain in ("", ours[0]):
            matches.append((domain, sample))
    if len(matches) > 1:
        matches = [m for m in matches if entry.path.endswith(m[1].name)] or matches
    if len(matches) > 1:
        options = join_truncated((f"{domain}/{sample.name}" for domain, sample in matches), 3)
        raise UserError(f"{entry}: {entry.path} could be {options}. Write its folders too.")
    return matches[0] if matches else None


def _check_label(
    entry: Listed, domain: str, sample: Sample, seen: dict[tuple[str, str, str], tuple[str, Listed]]
) -> None:
    """The class is the folder's name. A list that says otherwise must not be overruled quietly."""
    if not entry.label:
        return
    label, folder = name_key(entry.label), name_key(sample.label)
    for key, value in (((domain, "label", label), folder), ((domain, "folder", folder), label)):
        expected, earlier = seen.setdefault(key, (value, entry))
        if value != expected:
            raise UserError(
                f"{entry}: {entry.path} has label {entry.label}, but line {earlier.line} gives "
                f"{earlier.path} label {earlier.label}. Labels must follow the class folders: "
                "correct the label, or move the image. For images that are in no class folders, "
                "give a table with the columns `path`, `label` and `domain`."
            )
