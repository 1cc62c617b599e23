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
    """One line of a split list: where it is, and the image's path and label that it gives."""

    file: Path
    line: int
    path: str
    label: str

    def __str__(self) -> str:
        """Say where this line is, for a message: `photo_train.txt, line 7`."""
        return f"{self.file}, line {self.line}"


def named_part(file: Path) -> tuple[str, str] | None:
    """Return the domain (or "") and the part in a split list's name, or None if it is not one.

    For example, `photo_train.txt` gives `("photo", "train")`.
    """
    match = _NAME.fullmatch(file.stem) if file.suffix.lower() in LIST_SUFFIXES else None
    return (name_key(match[1] or ""), PARTS[match[2].lower()]) if match else None


def read_list(file: Path) -> list[Listed]:
    """Return the images that a split list names. Titles, comments and blank lines are skipped."""
    listed: list[Listed] = []
    header: set[str] = set()
    for number, line in enumerate(read_text(file).split("\n"), 1):
        line = line.replace("\xa0", " ").lstrip("\ufeff")
        if not re.search(rf"[^{_GAP}]", line) or line.lstrip(' "').startswith(("#", "```")):
            continue
        if match := _LINE.fullmatch(line):
            path = portable(re.sub(r"[\\/]+", "/", match[1]))
            listed.append(Listed(file, number, path, label_text(match[2] or "")))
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
    """Set the part of each sample that a split list names.

    Each of the `lists` is (its domain or "", its part, its file). With `take_labels`, the samples
    also get the lists' labels. Otherwise those labels must agree with the class folders.
    """
    index: dict[str, list[tuple[str, Sample]]] = defaultdict(list)
    for domain, samples in domains.items():
        for sample in samples:
            index[sample.name.rpartition("/")[2].casefold()].append((domain, sample))
    # By domain and by the sample's `id`: the sample, and the line that names it for each part.
    claims: dict[str, dict[int, tuple[Sample, dict[str, Listed]]]] = defaultdict(dict)
    for list_domain, part, file in lists:
        absent = []
        numbering: dict[tuple[str, str, str], tuple[str, Listed]] = {}
        for entry in read_list(file):
            match = _match(entry, list_domain, index)
            if match is None:
                absent.append(f"line {entry.line}: {entry.path}")
                continue
            domain, sample = match
            if not take_labels:
                _check_label(entry, domain, sample, numbering)
            _, entries_by_part = claims[domain].setdefault(id(sample), (sample, {}))
            entries_by_part[part] = entry
        if absent:
            raise UserError(
                f"{file} names {plural(len(absent), 'image')} that cannot be found: "
                f"{join_truncated(absent, 3)}. Add the images, or correct the list."
            )
    for claimed in claims.values():
        # PACS's test list is the whole domain: it says what to score, and holds nothing back.
        tests_everything = all("test" in parts and len(parts) > 1 for _, parts in claimed.values())
        for sample, parts in claimed.values():
            if tests_everything:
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
    entry: Listed, list_domain: str, index: dict[str, list[tuple[str, Sample]]]
) -> tuple[str, Sample] | None:
    """Return the domain and the sample that a list's line names, or None if there is none.

    Only the ends of the paths must agree, because lists differ in how many folders they give.
    `index` holds all samples by their file names.
    """
    wanted = name_key(entry.path).removeprefix("./").split("/")
    matches = []
    for domain, sample in index.get(entry.path.rpartition("/")[2].casefold(), []):
        actual = [name_key(domain), *name_key(sample.name).split("/")]
        shared = min(len(actual), len(wanted))
        if actual[-shared:] == wanted[-shared:] and list_domain in ("", actual[0]):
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
    """Raise an error unless a list's labels correspond one to one to the class folders.

    `seen` collects the pairs of label and folder from the list's earlier lines.
    """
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
