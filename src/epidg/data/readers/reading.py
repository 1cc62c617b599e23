"""Read files as tables that have the same features, in the same order."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated, plural
from epidg.data.read_report import ReadReport
from epidg.data.readers import features, formats, giveaways, numbers, suffixes, values
from epidg.data.readers.domains import domain_codes
from epidg.data.readers.frame import Frame
from epidg.data.readers.names import NoTable
from epidg.data.readers.roles import Roles
from epidg.data.readers.table import Table, TableSettings, setting_hint
from epidg.data.samples import name_key
from epidg.errors import UserError

Part = Roles | Table  # a frame whose features are yet to be read, or an array file's table


def read_alike(
    files: list[Path],
    settings: TableSettings,
    as_images: bool = False,
    is_source: Callable[[str], bool] = lambda domain: True,
) -> list[Table]:
    """With `as_images`, arrays of pixels become images. Any other features become float32."""
    parts = read_parts(files, settings)
    frames = [part for part in parts if isinstance(part, Roles)]
    if frames:
        features.fill(frames, features.survey(frames, settings, is_source), settings)
    tables = list(map(table_of, parts))
    for table in tables:
        if table.features is not None:
            is_pixels = as_images and table.features.ndim > 2
            table.features = _pixels(table) if is_pixels else floats_of(table, settings.missing)
    _refuse_other_features(tables)
    _same_order(tables, is_source, settings.match_columns == "place")
    if "missing" not in settings.model_fields_set and (marks := gap_marks(tables, is_source)):
        mark, where = next(iter(marks.items()))
        raise UserError(
            f"{where} has {mark:g}, far from its other values. If that marks a gap, "
            f"{setting_hint(f'missing: [{mark:g}]')}; if it is a real value, `missing: []`."
        )
    return tables


def table_of(part: Part) -> Table:
    return part.table if isinstance(part, Roles) else part


def read_parts(files: list[Path], settings: TableSettings, guess: bool = False) -> list[Part]:
    """A file or sheet that does not fit is left out only if it is a copy, or plainly no data."""
    sure = [file for file in files if file.suffix.lower() in suffixes.SURE]
    sure = sure or [file for file in files if file.suffix.lower() != ".txt"] or files
    parts: list[Part] = []
    report = ReadReport()
    for file in sure + [file for file in files if file not in sure]:
        found = _parts_of(file, settings, report, file not in sure, guess, len(files) == 1)
        if file not in sure and found and _domains(found) <= _domains(parts):
            report.leave_out("a copy in another format", [file.name])
        else:
            parts += found
    table_of(parts[0]).report.add(report)
    return parts


def _parts_of(
    file: Path,
    settings: TableSettings,
    report: ReadReport,
    optional: bool,
    guess: bool,
    alone: bool,
) -> list[Part]:
    cure = f" If it is no data, {setting_hint('skip: [NAME]')}."
    try:
        parsed = formats.parse(file, settings)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from None
    except UserError as error:
        if not (optional and formats.is_prose(file)):
            raise UserError(f"{error}{cure * optional}") from None
        parsed = []
    parts: list[Part] = []
    refusals: list[tuple[Frame, NoTable]] = []
    guessed = ("label", "domain")[: guess + (guess and alone and len(parsed) == 1)]
    for part in parsed:
        try:
            parts.append(Roles(part, settings, guessed) if isinstance(part, Frame) else part)
        except NoTable as error:
            assert isinstance(part, Frame)
            refusals.append((part, error))
    parts = [p for p in parts if not (optional and isinstance(p, Roles) and _is_notes(p.frame))]
    for frame, refusal in refusals:
        if not (parts or optional):
            raise refusal
        if not _is_notes(frame):
            raise UserError(f"{f'Sheet {frame.sheet} of ' * bool(frame.sheet)}{refusal}{cure}")
        if frame.sheet:  # its report may name the hidden sheets
            report.add(ReadReport(left_out=frame.report.left_out))
    sheets = [f"sheet {frame.sheet}" for frame, _ in refusals if parts]
    report.leave_out("no table of samples", sheets if parts else [file.name])
    for table in map(table_of, parts):
        table.sheet = table.sheet if len(parts) > 1 else ""
    return parts


def _is_notes(frame: Frame) -> bool:
    """Samples have numbers in some column, or else many rows."""
    kinds = [values.kind_of(cells) for cells in frame.columns if any(cells[:50].to_pylist())]
    return len(kinds) < 2 or ("number" not in kinds and len(frame.numbers) < 100)


def _domains(parts: list[Part]) -> set[str]:
    return set(map(name_key, domain_codes(list(map(table_of, parts)))[1]))


def floats_of(table: Table, missing: list[str]) -> np.ndarray:
    with np.errstate(over="ignore"):
        found = np.require(table.features, np.float32, ["C", "W"])
    for mark in (np.float32(text) for text in missing if numbers.is_number(text)):
        found[found == mark] = np.nan
    if np.isfinite(found).all():
        return found
    if len(bad := np.flatnonzero(np.isinf(found).reshape(len(found), -1).any(axis=1))):
        raise UserError(
            f"{table.file}: infinite features in {plural(len(bad), table.unit)}: {table.unit} "
            f"{join_truncated(table.numbers[bad], 10)}. Correct them, or leave those cells empty."
        )
    found[np.isnan(found)] = np.nan  # one spelling, for the digest
    table.report.gaps = table.report.gaps or [f"the features of {table.file.name}"]
    return found


def gap_marks(tables: list[Table], is_source: Callable[[str], bool]) -> dict[float, str]:
    """Find values like -999 in the sources' features, and say where each of them is."""
    codes, names = domain_codes(tables)
    in_sources = np.array([*map(is_source, names), False])[codes]
    chosen = np.split(in_sources, np.cumsum([len(table.numbers) for table in tables]))
    found: dict[float, str] = {}
    for table, rows in zip(tables, chosen, strict=False):
        matrix = table.features
        if matrix is None or matrix.dtype != np.float32 or table.is_sparse or not rows.any():
            continue
        matrix = (matrix if rows.all() else matrix[rows]).reshape(rows.sum(), -1)
        with ThreadPoolExecutor(2) as pool:
            ends = [pool.submit(end.reduce, matrix, initial=0) for end in (np.fmin, np.fmax)]
        for place, pair in enumerate(zip(ends[0].result(), ends[1].result(), strict=True)):
            name = table.names[place] if table.names else place + 1
            if any(map(giveaways.is_like_a_mark, pair)) and name not in table.categories:
                marks = giveaways.gap_marks(matrix[:, place])
                found |= dict.fromkeys(marks, f"{table.file}: feature '{name}'")
    return found


def _pixels(table: Table) -> np.ndarray:
    """Return N x H x W, or N x H x W x 3, bytes."""
    images = np.asarray(table.features)
    if images.ndim == 4 and images.shape[-1] not in (1, 3, 4):
        images = np.moveaxis(images, 1, -1)  # as PyTorch has them
    if images.ndim > 4 or (images.ndim == 4 and images.shape[-1] not in (1, 3, 4)):
        raise UserError(f"{table.file}: images must be N x H x W, with 1, 3 or 4 channels if any.")
    if images.dtype != np.uint8:
        if not (images.min() >= 0 and images.max() <= 255):
            raise UserError(f"{table.file}: pixels must lie in 0 to 1, or 0 to 255. Scale them.")
        white = 1 if images.max() <= 1 else 255
        table.report.remarks.append(f"The value {white} is white in {table.file.name}.")
        images = np.rint(images * (255 / white)).astype(np.uint8)
    table.report.remarks.append("The arrays are images, with any colours in the order RGB.")
    table.report.features = []
    return images[..., 0] if images.ndim == 4 and images.shape[-1] == 1 else images


def _refuse_other_features(tables: list[Table]) -> None:
    if all(table.is_sparse for table in tables):
        return
    cure = f"or, if a file is no data, {setting_hint('skip: [NAME]')}"
    named = _with_named_features(tables)
    for table in named[1:]:
        ours, first = set(table.names), set(named[0].names)
        if ours != first and (ours & first or table.categories):
            raise UserError(
                f"{named[0].file} and {table.file} do not have the same features: only one has "
                f"{join_truncated(sorted(ours ^ first))}. Give them the same columns, list these "
                f"under `columns: {{ignore: [...]}}` {cure}."
            )
    arrays = [table.features for table in tables if table.features is not None]
    if len(arrays) == len(tables) and all(array.dtype == np.uint8 for array in arrays):
        return  # images are resized
    sizes = [(t.file, 0 if t.features is None else t.features[0].size) for t in tables]
    if len({size for _, size in sizes}) > 1:
        listed = join_truncated((f"{file} has {size}" for file, size in sizes), 12)
        raise UserError(f"The number of features differs: {listed}. Make it the same {cure}.")
    if len(shapes := {array.shape[1:] for array in arrays if array.ndim > 2}) > 1:
        raise UserError(
            f"{join_truncated(dict(sizes))} have samples of other shapes: {sorted(shapes)}."
        )


def _with_named_features(tables: list[Table]) -> list[Table]:
    """A name that two columns share identifies neither."""
    return [t for t in tables if t.names and len(set(t.names)) == len(t.names)]


def _same_order(tables: list[Table], is_source: Callable[[str], bool], by_place: bool) -> None:
    """Features are matched by name, in the order that most sources have: a target has no say."""
    if not (named := _with_named_features(tables)):
        return
    if all(table.is_sparse for table in tables):
        order = sorted({name for table in tables for name in table.names}, key=int)
    else:
        voters = [t for t in named if named[1:] and any(map(is_source, domain_codes([t])[1]))]
        order = list(Counter(tuple(table.names) for table in voters or named).most_common(1)[0][0])
    for table in (table for table in named if table.names != order):
        if table.is_sparse or set(table.names) == set(order):
            if not table.is_sparse:
                table.report.remarks.append(f"{table.file.name}'s columns are matched by name.")
            reorder(table, order)
        elif not by_place:
            raise UserError(
                f"{table.file} has other names for all features. Give it those of the other files "
                f"or, if they are in the same order, {setting_hint('match_columns: place')}."
            )
    tables[0].report.feature_keys = order


def reorder(table: Table, names: list[str]) -> None:
    """A feature that it lacks becomes zero, as in a sparse file."""
    assert table.features is not None
    places = {name: place for place, name in enumerate(table.names)}
    table.features = table.features.take([places.get(name, 0) for name in names], axis=1)
    table.features[:, [name not in places for name in names]] = 0
    table.names = names
