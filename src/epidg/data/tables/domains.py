"""From tables to domains. A row's domain and part come from its columns, or its file's name."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated
from epidg.data.account import Account
from epidg.data.folders import as_on_disk, portable
from epidg.data.samples import PARTS, Content, Domain, name_key
from epidg.data.tables.suffixes import stem_of
from epidg.data.tables.table import Table, TableSettings, setting_hint

_PART_IN_NAME = re.compile(rf"(?:(.*?)[_. -])?({'|'.join(PARTS)})(?:[_.-]features)?", re.IGNORECASE)
_WILDS = {"0": "train", "1": "val", "2": "test"}


def named_by_file(table: Table) -> tuple[str, str]:
    """The domain and the part."""
    stem = portable(table.sheet or stem_of(table.file))
    if (found := _PART_IN_NAME.fullmatch(stem)) and (found[1] or "domain" in table.text):
        return found[1] or stem, found[2]
    return stem, ""


def domains_of(tables: list[Table], settings: TableSettings, account: Account) -> dict[str, Domain]:
    """Until `number_rows`, a sample's name is its place in its file."""
    pieces: dict[str, list[Domain]] = defaultdict(list)
    spellings: dict[str, dict[str, None]] = defaultdict(dict)
    origins: dict[tuple[str, str], Table] = {}
    for table in tables:
        account.add(table.account)
        (own_domain, own_part), size = named_by_file(table), len(table.numbers)
        if "domain" not in table.text:
            account.add(Account({"domain": [f"each {'sheet' if table.sheet else 'file'}'s name"]}))
        written = np.array(table.text.get("domain") or [own_domain] * size, dtype=object)
        parts = np.array(_parts(table, own_part, settings, account), dtype=object)
        labels = np.array(table.text["label"], dtype=object)
        groups = np.array(table.text.get("group") or [""] * size, dtype=object)
        codes = {"": -1}
        for name in dict.fromkeys(written.tolist()):
            if name:
                spellings[name_key(name)][name] = None
                codes[name] = list(spellings).index(name_key(name))
        of_row, numbers = np.array([codes[name] for name in written]), np.asarray(table.numbers)
        start = f"{table.file.name} {f'sheet {table.sheet} ' if table.sheet else ''}{table.unit} "
        account.leave_out("in no domain", (f"{start}{n}" for n in numbers[of_row < 0]))
        for code, spelt in enumerate(spellings.values()):
            if not len(rows := np.flatnonzero(of_row == code)):
                continue
            domain, own_parts = next(iter(spelt)), parts[rows].tolist()
            for part in set(own_parts):
                if (other := origins.setdefault((domain, part), table)) is not table:
                    raise UserError(
                        f"{other.file} and {table.file} both hold domain '{domain}'. "
                        "Move one of them out of the folder."
                    )
            places = [f"{start}{number}" for number in numbers[rows].tolist()]
            contents = _contents(table, rows)
            piece = Domain(
                places, labels[rows].tolist(), contents, own_parts, groups[rows].tolist()
            )
            pieces[domain].append(piece)
    for spelt in spellings.values():
        if len(spelt) > 1:
            account.warnings.append(
                f"the domains {join_truncated(map(repr, spelt))} are taken as one. If they are "
                "not, give them names that differ in more than letter case."
            )
    return {domain: _joined(found) for domain, found in pieces.items()}


def number_rows(domain: Domain) -> None:
    """Named by position, so that an empty line or a title changes no digest."""
    domain.names = [f"row {number}" for number in range(1, len(domain.labels) + 1)]


def _joined(pieces: list[Domain]) -> Domain:
    if len(pieces) == 1:
        return pieces[0]
    joined = Domain.of([sample for piece in pieces for sample in piece.samples()])
    arrays = [piece.contents for piece in pieces if isinstance(piece.contents, np.ndarray)]
    if len(arrays) == len(pieces) and len({array.shape[1:] for array in arrays}) == 1:
        joined.contents = np.concatenate(arrays)
    return joined


def _parts(table: Table, default: str, settings: TableSettings, account: Account) -> list[str]:
    written = table.text.get("split") or [default] * len(table.numbers)
    given: dict[str, str] = {name_key(value): part for value, part in settings.split_map.items()}
    if not given and set(written) == set(_WILDS):
        given = dict(_WILDS)
        account.remarks.append("The splits 0, 1 and 2 are train, val and test, as in WILDS.")
    meanings = {"": ""}
    for value in dict.fromkeys(filter(None, written)):
        key = name_key(unicodedata.normalize("NFKC", value)).rstrip(".")
        if not (part := given.get(key) or PARTS.get(key)):
            raise UserError(
                f"{table.place(written.index(value))}: the split is '{value}', not train, val or "
                f"test. To say what it means, {setting_hint(f'split_map: {{{value}: train}}')}; if "
                "the column means something else, `columns: {ignore: [NAME]}`."
            )
        meanings[value] = part
    return [meanings[value] for value in written]


def _contents(table: Table, rows: np.ndarray) -> list[Content] | np.ndarray:
    if table.features is not None:
        return table.features if len(rows) == len(table.features) else table.features[rows]
    paths = table.text["path"]
    if empty := [row for row in rows if not paths[row]]:
        raise UserError(f"{table.place(empty[0])}: the path is empty. Fill it in or remove it.")
    return [as_on_disk(Path(paths[row])) for row in rows]
