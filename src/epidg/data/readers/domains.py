"""From tables to domains. A row's domain and part come from its columns, or its file's name."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np

from epidg.data.cures import NeedsSetting
from epidg.data.read_report import ReadReport
from epidg.data.readers.folders import as_on_disk, portable
from epidg.data.readers.suffixes import stem_of
from epidg.data.readers.table import Table, TableSettings
from epidg.data.samples import PARTS, Content, Domain, Numbered, name_key
from epidg.errors import UserError

_PART_IN_NAME = re.compile(rf"(?:(.*?)[_. -])?({'|'.join(PARTS)})(?:[_.-]features)?", re.IGNORECASE)
_WILDS = {"0": "train", "1": "val", "2": "test"}


def named_by_file(table: Table) -> tuple[str, str]:
    """Return the domain and the part."""
    stem = portable(table.sheet or stem_of(table.file))
    if (found := _PART_IN_NAME.fullmatch(stem)) and (found[1] or "domain" in table.text):
        return found[1] or stem, found[2]
    return stem, ""


def domain_codes(tables: list[Table]) -> tuple[np.ndarray, list[str]]:
    """Number the domain of each row of the tables, or give it -1. Return their names too."""
    names: dict[str, str] = {}  # the first spelling, by key
    codes = []
    for table in tables:
        places, written = np.zeros(len(table.numbers), int), [named_by_file(table)[0]]
        if "domain" in table.text:
            places, written = table.distinct("domain")
        for name in filter(None, written):
            if (first := names.setdefault(name_key(name), name)) != name:
                table.report.remarks.append(f"The domains '{first}', '{name}' are taken as one.")
        order = {key: code for code, key in enumerate(names)}
        codes.append(np.array([order.get(name_key(name), -1) for name in written])[places])
    return np.concatenate(codes), list(names.values())


def domains_of(
    tables: list[Table], settings: TableSettings, report: ReadReport
) -> dict[str, Domain]:
    """Until `number_rows`, a sample's name is its place in its file."""
    pieces: dict[str, list[Domain]] = defaultdict(list)
    origins: dict[tuple[str, str], Table] = {}
    codes, names = domain_codes(tables)
    ends = np.cumsum([len(table.numbers) for table in tables])
    for table, of_row in zip(tables, np.split(codes, ends), strict=False):
        report.add(table.report)
        if "domain" not in table.text:
            report.add(
                ReadReport({"domain": [f"each {'sheet' if table.sheet else 'file'}'s name"]})
            )
        parts = _parts(table, named_by_file(table)[1], settings, report)
        groups = table.text.get("group", np.full(len(of_row), "", object))
        start = f"{table.file.name} {f'sheet {table.sheet} ' if table.sheet else ''}{table.unit} "
        report.leave_out("not in any domain", Numbered(start, table.numbers[of_row < 0]))
        for code in np.flatnonzero(np.bincount(of_row[of_row >= 0])):
            domain, rows = names[code], np.flatnonzero(of_row == code)
            labels, own_parts = table.text["label"][rows].tolist(), parts[rows].tolist()
            for part in set(own_parts):
                if (other := origins.setdefault((domain, part), table)) is not table:
                    raise UserError(
                        f"{other.file} and {table.file} both hold domain '{domain}'. "
                        "Move one of them out of the folder."
                    )
            places, contents = Numbered(start, table.numbers[rows]), _contents(table, rows)
            pieces[domain].append(
                Domain(places, labels, contents, own_parts, groups[rows].tolist())
            )
    return {domain: _joined(found) for domain, found in pieces.items()}


def number_rows(domain: Domain) -> None:
    """Name the samples by position, so that an empty line or a title changes no digest."""
    domain.places = domain.names
    domain.names = Numbered("row ", np.arange(1, len(domain.labels) + 1))


def _joined(pieces: list[Domain]) -> Domain:
    if len(pieces) == 1:
        return pieces[0]
    joined = Domain.of([sample for piece in pieces for sample in piece.samples()])
    arrays = [piece.contents for piece in pieces if isinstance(piece.contents, np.ndarray)]
    if len(arrays) == len(pieces) and len({array.shape[1:] for array in arrays}) == 1:
        joined.contents = np.concatenate(arrays)
    return joined


def _parts(table: Table, default: str, settings: TableSettings, report: ReadReport) -> np.ndarray:
    if "split" not in table.text:
        return np.full(len(table.numbers), PARTS.get(default.lower(), ""), object)
    written = table.text["split"].tolist()
    given: dict[str, str] = {name_key(value): part for value, part in settings.split_map.items()}
    if not given and set(written) == set(_WILDS):
        given = dict(_WILDS)
        report.remarks.append("The splits 0, 1 and 2 are train, val and test, as in WILDS.")
    meanings = {"": ""}
    for value in dict.fromkeys(filter(None, written)):
        key = name_key(unicodedata.normalize("NFKC", value)).rstrip(".")
        if not (part := given.get(key) or PARTS.get(key)):
            raise NeedsSetting(
                f"{table.place(written.index(value))}: the split is '{value}', not train, val or "
                "test.",
                {
                    "If it stands for train, say": {"split_map": {value: "train"}},
                    "If the column is no split": {
                        "columns": {"ignore": table.report.roles["split"]}
                    },
                },
            )
        meanings[value] = part
    return np.array([meanings[value] for value in written], object)


def _contents(table: Table, rows: np.ndarray) -> list[Content] | np.ndarray:
    if table.features is not None:
        return table.features if len(rows) == len(table.features) else table.features.take(rows, 0)
    paths = table.text["path"]
    if empty := [row for row in rows if not paths[row]]:
        raise UserError(f"{table.place(empty[0])}: the path is empty. Fill it in or remove it.")
    return [as_on_disk(Path(paths[row])) for row in rows]
