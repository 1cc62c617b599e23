"""Sort tables' rows into domains and parts, by their columns or by their files' names."""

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
    """Return the domain and the part (or "") in the name of a table's file or sheet.

    For example, `north_train.csv` gives `("north", "train")`.
    """
    stem = portable(table.sheet or stem_of(table.file))
    match = _PART_IN_NAME.fullmatch(stem)
    if match and (match[1] or "domain" in table.text):
        return match[1] or stem, match[2]
    return stem, ""


def domain_codes(tables: list[Table]) -> tuple[np.ndarray, list[str]]:
    """Return the number of each row's domain over all tables, and the domains' names.

    A row without a domain gets -1.
    """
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
    """Sort the tables' rows into domains, and add the tables' reports to `report`.

    Each sample is named by its place in its file, until `number_rows` renames it.
    """
    pieces: dict[str, list[Domain]] = defaultdict(list)
    origins: dict[tuple[str, str], Table] = {}
    codes, names = domain_codes(tables)
    ends = np.cumsum([len(table.numbers) for table in tables])
    for table, row_codes in zip(tables, np.split(codes, ends), strict=False):
        report.add(table.report)
        if "domain" not in table.text:
            origin = "each sheet's name" if table.sheet else "each file's name"
            report.add(ReadReport({"domain": [origin]}))
        parts = _parts(table, named_by_file(table)[1], settings, report)
        groups = table.text.get("group", np.full(len(row_codes), "", object))
        sheet = f" sheet {table.sheet}" if table.sheet else ""
        start = f"{table.file.name}{sheet} {table.unit} "
        report.leave_out("not in any domain", Numbered(start, table.numbers[row_codes < 0]))
        for code in np.flatnonzero(np.bincount(row_codes[row_codes >= 0])):
            domain, rows = names[code], np.flatnonzero(row_codes == code)
            labels, domain_parts = table.text["label"][rows].tolist(), parts[rows].tolist()
            for part in set(domain_parts):
                if (other := origins.setdefault((domain, part), table)) is not table:
                    raise UserError(
                        f"{other.file} and {table.file} both hold domain '{domain}'. "
                        "Move one of them out of the folder."
                    )
            places, contents = Numbered(start, table.numbers[rows]), _contents(table, rows)
            pieces[domain].append(
                Domain(places, labels, contents, domain_parts, groups[rows].tolist())
            )
    return {domain: _joined(domain_pieces) for domain, domain_pieces in pieces.items()}


def number_rows(domain: Domain) -> None:
    """Rename the samples `row 1`, `row 2` and so on, and keep the old names as `places`.

    An empty line or a title in the file then does not change the data's digest.
    """
    domain.places = domain.names
    domain.names = Numbered("row ", np.arange(1, len(domain.labels) + 1))


def _joined(pieces: list[Domain]) -> Domain:
    """Join the pieces of one domain, such as its training file and its test file."""
    if len(pieces) == 1:
        return pieces[0]
    joined = Domain.of([sample for piece in pieces for sample in piece.samples()])
    arrays = [piece.contents for piece in pieces if isinstance(piece.contents, np.ndarray)]
    if len(arrays) == len(pieces) and len({array.shape[1:] for array in arrays}) == 1:
        joined.contents = np.concatenate(arrays)
    return joined


def _parts(table: Table, default: str, settings: TableSettings, report: ReadReport) -> np.ndarray:
    """Return `train`, `val`, `test` or "" for each row of a table, from its split column.

    Without that column, every row gets the part that `default` names. A value that names no part is
    an error.
    """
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
    """Return these rows' features, or their files' paths if the table lists files."""
    if table.features is not None:
        return table.features if len(rows) == len(table.features) else table.features.take(rows, 0)
    paths = table.text["path"]
    if empty := [row for row in rows if not paths[row]]:
        raise UserError(f"{table.place(empty[0])}: the path is empty. Fill it in or remove it.")
    return [as_on_disk(Path(paths[row])) for row in rows]
