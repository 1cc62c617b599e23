"""Read files as tables that have the same features, in the same order."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated, plural
from epidg.data.account import Account
from epidg.data.samples import name_key
from epidg.data.tables import formats, suffixes
from epidg.data.tables.frame import Frame
from epidg.data.tables.names import NoTable
from epidg.data.tables.roles import table_of
from epidg.data.tables.table import Table, TableSettings


def read_tables(file: Path, settings: TableSettings, as_images: bool = False) -> list[Table]:
    """With `as_images`, arrays of pixels become images. Any other features become float32."""
    try:
        parsed = formats.parse(file, settings)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from None
    tables, refusals = [], {}
    for part in parsed:
        try:
            tables.append(table_of(part, settings) if isinstance(part, Frame) else part)
        except NoTable as refusal:
            refusals[f"{file.name} sheet {part.sheet}"] = refusal
    if not tables:
        raise next(iter(refusals.values()))
    tables[0].account.leave_out("no table of samples", refusals)
    for table in tables:
        table.sheet = table.sheet if len(tables) > 1 else ""
        if table.features is not None:
            is_pixels = as_images and table.features.ndim > 2
            table.features = _pixels(table) if is_pixels else floats_of(table)
    return tables


def read_alike(
    files: list[Path],
    settings: TableSettings,
    as_images: bool = False,
    is_source: Callable[[Table], bool] = lambda table: True,
) -> list[Table]:
    """Beside other data, a file that may be notes or a copy is left out if it does not fit."""
    sure = [file for file in files if file.suffix.lower() in suffixes.SURE]
    sure = sure or [file for file in files if file.suffix.lower() != ".txt"] or files
    tables = [table for file in sure for table in read_tables(file, settings, as_images)]
    left_out = Account()
    for file in (file for file in files if file not in sure):
        try:
            further = read_tables(file, settings, as_images)
            _refuse_copies(further, tables)
            _refuse_other_features([tables[0], *further])
            tables += further
        except UserError as error:
            left_out.warnings.append(f"{file.name} is left out, and may be a domain. {error}")
    tables[0].account.add(left_out)

    # Where a file has only gaps, or few rows, it cannot show that a column holds categories.
    coded = sorted({name for table in tables for name in table.categories})
    if (
        any(set(coded) - set(t.categories) for t in tables)
        and "auto" in settings.columns.categorical
    ):
        columns = settings.columns.model_copy(update={"categorical": coded})
        return read_alike(files, settings.model_copy(update={"columns": columns}), False, is_source)
    _refuse_other_features(tables)
    _same_order(tables, is_source)
    return tables


def floats_of(table: Table) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.require(table.features, np.float32, ["C", "W"])
    if np.isfinite(values).all():
        return values
    if len(bad := np.flatnonzero(np.isinf(values).reshape(len(values), -1).any(axis=1))):
        raise UserError(
            f"{table.file}: infinite features in {plural(len(bad), table.unit)}: {table.unit} "
            f"{join_truncated((table.numbers[int(row)] for row in bad), 10)}. "
            "Correct them, or leave those cells empty."
        )
    values[np.isnan(values)] = np.nan  # one spelling, for the digest
    table.account.gaps = table.account.gaps or [f"{table.file.name}'s array"]
    return values


def _pixels(table: Table) -> np.ndarray:
    """N x H x W, or N x H x W x 3, bytes."""
    images = np.asarray(table.features)
    if images.ndim == 4 and images.shape[-1] not in (1, 3, 4):
        images = np.moveaxis(images, 1, -1)  # as PyTorch has them
    if images.ndim > 4 or (images.ndim == 4 and images.shape[-1] not in (1, 3, 4)):
        raise UserError(f"{table.file}: images must be N x H x W, with 1, 3 or 4 channels if any.")
    if images.dtype != np.uint8:
        if not (images.min() >= 0 and images.max() <= 255):
            raise UserError(f"{table.file}: pixels must lie in 0 to 1, or 0 to 255. Scale them.")
        white = 1 if images.max() <= 1 else 255
        table.account.remarks.append(f"The value {white} is white in {table.file.name}.")
        images = np.rint(images * (255 / white)).astype(np.uint8)
    table.account.remarks.append("The arrays are images, with any colours in the order RGB.")
    table.account.features = []
    return images[..., 0] if images.ndim == 4 and images.shape[-1] == 1 else images


def _refuse_copies(further: list[Table], tables: list[Table]) -> None:
    def domains(table: Table) -> set[str]:
        written = table.text.get("domain") or [table.sheet or suffixes.stem_of(table.file)]
        return {name_key(unicodedata.normalize("NFC", name)) for name in set(written)}

    theirs = set().union(*map(domains, further))
    for table in tables:
        if shared := domains(table) & theirs:
            raise UserError(f"{table.file.name} has domain '{min(shared)}' already.")


def _refuse_other_features(tables: list[Table]) -> None:
    if all(table.is_sparse for table in tables):
        return
    sizes = {t.file: 0 if t.features is None else t.features[0].size for t in tables}
    arrays = [table.features for table in tables if table.features is not None]
    is_pixels = len(arrays) == len(tables) and all(array.dtype == np.uint8 for array in arrays)
    shapes = {array.shape[1:] for array in arrays if array.ndim > 2}
    widths = {0 if table.features is None else table.features[0].size for table in tables}
    if not is_pixels and len(widths) > 1:
        listed = join_truncated((f"{file} has {size}" for file, size in sizes.items()), 12)
        raise UserError(f"All samples need the same features, but their number differs: {listed}.")
    if not is_pixels and len(shapes) > 1:
        raise UserError(f"{join_truncated(sizes)} have samples of other shapes: {sorted(shapes)}.")
    named = _with_named_features(tables)
    for table in named[1:]:
        ours, first = set(table.names), set(named[0].names)
        if ours != first and (ours & first or table.categories):
            raise UserError(
                f"{named[0].file} and {table.file} do not have the same features: only one has "
                f"{join_truncated(sorted(ours ^ first))}. Give them the same columns."
            )


def _with_named_features(tables: list[Table]) -> list[Table]:
    """A name that two columns share identifies neither."""
    return [t for t in tables if t.names and len(set(t.names)) == len(t.names)]


def _same_order(tables: list[Table], is_source: Callable[[Table], bool]) -> None:
    """Features are matched by name, in the order that most sources have: a target has no say."""
    if not (named := _with_named_features(tables)):
        return
    if all(table.is_sparse for table in tables):
        order = sorted({name for table in tables for name in table.names}, key=int)
    else:
        voters = list(filter(is_source, named)) or named
        order = list(Counter(tuple(table.names) for table in voters).most_common(1)[0][0])
    for table in named:
        if table.names == order:
            continue
        if table.is_sparse or set(table.names) == set(order):
            if not table.is_sparse:
                table.account.remarks.append(f"{table.file.name}'s columns are matched by name.")
            reorder(table, order)
        else:
            table.account.warnings.append(
                f"{table.file.name} has other names for all features, so they are matched by place."
            )
    tables[0].account.feature_keys = order


def reorder(table: Table, names: list[str]) -> None:
    """A feature that it lacks becomes zero, as in a sparse file."""
    assert table.features is not None
    places = {name: place for place, name in enumerate(table.names)}
    padded = np.pad(table.features, ((0, 0), (0, 1)))
    table.features = np.ascontiguousarray(padded[:, [places.get(name, -1) for name in names]])
    table.names = names
