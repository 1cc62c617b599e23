"""From feature files and tables to samples, by domain."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.project import user_path
from epidg.core.wording import join_truncated
from epidg.data.folders import as_on_disk, portable
from epidg.data.samples import PARTS, Content, Sample, name_key
from epidg.data.tables.delimited import Delimited
from epidg.data.tables.table import Table, TableSettings, Unlabelled, check, setting_hint

DELIMITED = frozenset({".csv", ".tsv", ".tab"})
PARQUET = frozenset({".parquet", ".pq"})
SUFFIXES = DELIMITED | PARQUET | {".mat", ".npz", ".npy", ".h5", ".hdf5", ".hdf"}

_PART_IN_NAME = re.compile(rf"(?:(.*?)[_. -])?({'|'.join(PARTS)})(?:[_.-]features)?", re.IGNORECASE)


def read_tables(file: Path, settings: TableSettings) -> list[Table]:
    suffix = file.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".pt", ".pth"):
        raise UserError(f"{file}: {suffix} files are not read. Save it as CSV, Parquet or NPZ.")
    try:
        if suffix in PARQUET:
            from epidg.data.tables.parquet import read_parquet

            tables = [read_parquet(file, settings)]
        elif suffix in SUFFIXES - DELIMITED:
            from epidg.data.tables.matrices import read_matrices

            tables = read_matrices(file, settings)
        else:
            tables = [Delimited(file, settings).read()]
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from None
    return [check(table, not isinstance(settings, Unlabelled)) for table in tables]


def read_domains(
    files: list[Path], settings: TableSettings
) -> tuple[dict[str, list[Sample]], list[str]]:
    """With notes. A row's domain and part come from its columns, or else from the file's name."""
    return domains_of(read_alike(files, settings))


def read_alike(files: list[Path], settings: TableSettings) -> list[Table]:
    """With the same features, in the order of the first table that names them."""
    tables = [table for file in files for table in read_tables(file, settings)]
    same_width(tables)
    same_order(tables)
    return tables


def domains_of(tables: list[Table]) -> tuple[dict[str, list[Sample]], list[str]]:
    domains: dict[str, list[Sample]] = defaultdict(list)
    spellings: dict[str, str] = {}
    origins: dict[tuple[str, str], Path] = {}
    for table in tables:
        in_name = _PART_IN_NAME.fullmatch(stem := portable(table.file.stem))
        named = in_name and (in_name[1] or "domain" in table.text)
        own_domain, own_part = (in_name[1], in_name[2]) if in_name and named else (stem, "")
        blank = [""] * len(table.numbers)
        domain_of, group_of = table.text.get("domain", blank), table.text.get("group", blank)
        for row, label in enumerate(table.text["label"]):
            written = domain_of[row] or own_domain
            domain = spellings.setdefault(name_key(written), written)
            part = _part(table, row, own_part)
            if origins.setdefault((domain, part), table.file) != table.file:
                raise UserError(
                    f"{origins[domain, part]} and {table.file} both hold domain '{domain}'. "
                    "Move one of them out of the folder."
                )
            # Named by position, so that an empty line or a title changes no digest.
            name = f"row {len(domains[domain]) + 1}"
            domains[domain].append(Sample(name, label, _content(table, row), part, group_of[row]))
    return dict(domains), list(dict.fromkeys(note for table in tables for note in table.notes))


def same_width(tables: list[Table]) -> None:
    widths = {t.file: t.features.shape[1] if t.features is not None else 0 for t in tables}
    if len({t.features.shape[1] if t.features is not None else 0 for t in tables}) > 1:
        listed = join_truncated((f"{file} has {width}" for file, width in widths.items()), 12)
        raise UserError(f"All samples need the same features, but their number differs: {listed}.")


def with_named_features(tables: list[Table]) -> list[Table]:
    """A name that two columns share identifies neither."""
    return [t for t in tables if t.names and len(set(t.names)) == len(t.names)]


def same_order(tables: list[Table]) -> None:
    """Named features are matched by name: one file may have its columns in another order."""
    named = with_named_features(tables)
    for table in named[1:]:
        first = named[0]
        if set(table.names) == set(first.names) and table.features is not None:
            places = {name: place for place, name in enumerate(table.names)}
            table.features = table.features[:, [places[name] for name in first.names]]
        elif set(table.names) & set(first.names):
            raise UserError(
                f"{first.file} and {table.file} do not have the same features: only one has "
                f"{join_truncated(sorted(set(table.names) ^ set(first.names)))}. "
                "Give them the same columns."
            )


def _part(table: Table, row: int, default: str) -> str:
    written = table.text["split"][row] if "split" in table.text else default
    key = unicodedata.normalize("NFKC", written).lower().rstrip(".")
    if written and key not in PARTS:
        raise UserError(
            f"{table.place(row)}: the split is '{written}', not train, val or test. Correct it or, "
            f"if the column means something else, {setting_hint('columns: {ignore: [NAME]}')}."
        )
    return PARTS.get(key, "")


def _content(table: Table, row: int) -> Content:
    if table.features is not None:
        return table.features[row, :]
    if not table.text["path"][row]:
        raise UserError(f"{table.place(row)}: the path is empty. Fill it in or remove the line.")
    return as_on_disk(table.file.parent / user_path(table.text["path"][row]))
