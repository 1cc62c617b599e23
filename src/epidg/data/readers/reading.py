"""Read files as tables of features: for a study, or as the input of a trained model."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from epidg.core.wording import join_truncated, plural, suggest
from epidg.data.cures import NeedsSetting
from epidg.data.input_schema import InputSchema
from epidg.data.read_report import ReadReport
from epidg.data.readers import suffixes
from epidg.data.readers.alignment import (
    cure_by_skipping,
    put_in_one_order,
    refuse_other_features,
    reorder,
)
from epidg.data.readers.columns import features, gaps, values
from epidg.data.readers.columns.column import read_by_schema
from epidg.data.readers.columns.roles import Roles
from epidg.data.readers.domains import domain_codes
from epidg.data.readers.names import NoTable
from epidg.data.readers.parsing import formats
from epidg.data.readers.parsing.frame import Frame
from epidg.data.readers.table import Table, TableSettings, column_key
from epidg.data.samples import name_key
from epidg.errors import UserError

Part = Roles | Table  # a frame whose features are yet to be read, or an array file's table


def read_alike(
    files: list[Path],
    settings: TableSettings,
    as_images: bool = False,
    is_source: Callable[[str], bool] = lambda domain: True,
) -> list[Table]:
    """Read files as tables that all have the same features, in the same order.

    With `as_images`, arrays of pixels become images. Any other features become float32. Only the
    domains for which `is_source` is True decide which columns are features.
    """
    parts = read_parts(files, settings)
    frames = [part for part in parts if isinstance(part, Roles)]
    if frames:
        features.fill(frames, features.survey(frames, settings, is_source))
    tables = aligned(parts, settings, as_images, is_source)
    if suspects := suspected_gaps(tables, settings, is_source):
        name, marks = next(iter(suspects.items()))
        raise NeedsSetting(
            f"{join_truncated(files, 3)}: feature '{name}' has {marks[0]}, far from its other "
            "values.",
            {
                "If that marks a gap": {"missing": suspects},
                "If it is a real value": {"missing": {name: [] for name in suspects}},
            },
        )
    return tables


def aligned(
    parts: list[Part], settings: TableSettings, as_images: bool, is_source: Callable[[str], bool]
) -> list[Table]:
    """Return a table for each parsed file or sheet, with the same features in the same order.

    Missing values become NaN. Raise an error if the files' features differ.
    """
    tables = list(map(table_of, parts))
    for table in tables:
        _convert(table, settings, as_images)
    refuse_other_features(tables)
    put_in_one_order(tables, is_source, settings.match_columns == "place")
    _refuse_marks_of_no_column(parts, settings)
    return tables


def apply_schema(part: Part, schema: InputSchema, settings: TableSettings) -> Table:
    """Return new data as a table of the features that a model takes, in the model's order.

    `epidg predict`, `embed` and `evaluate`, and a model in Python, all read their rows here.
    """
    if isinstance(part, Roles):
        features.fill([part], read_by_schema(part, schema, settings))
    table, width, takes_images = table_of(part), math.prod(schema.shape), len(schema.shape) > 2
    if table.is_sparse:
        is_numbered = bool(schema.feature_names) and all(map(str.isdecimal, schema.feature_names))
        reorder(table, schema.feature_names if is_numbered else [str(n + 1) for n in range(width)])
    if table.features is None or takes_images:
        _convert(table, settings, takes_images)
        return table
    shape = table.features.shape[1:]
    if math.prod(shape) != width:
        raise UserError(
            f"{table.file} has {math.prod(shape)} features, but the model takes {width}."
        )
    if 1 not in (len(shape), len(schema.shape)) and shape != schema.shape:
        raise UserError(f"{table.file} has samples of {shape}, not {schema.shape}.")
    table.names = schema.feature_names  # the setting `missing` refers to these names
    _convert(table, settings, False)
    table.features = table.features.reshape(-1, *schema.shape)
    return table


def _convert(table: Table, settings: TableSettings, as_images: bool) -> None:
    """Convert a table's features in place: to pixels if they are images, or else to float32."""
    if table.features is not None:
        is_pixels = as_images and table.features.ndim > 2
        table.features = _pixels(table) if is_pixels else _floats(table, settings)


def table_of(part: Part) -> Table:
    """Return the `Table` of a parsed file or sheet, which is either a table or holds one."""
    return part.table if isinstance(part, Roles) else part


def read_parts(
    files: list[Path],
    settings: TableSettings,
    guess: bool = False,
    schema: InputSchema | None = None,
) -> list[Part]:
    """Parse the files into one part for each table or sheet, and find their columns' roles.

    With `guess`, the label and the domain are guessed for a new study. A file or sheet is skipped
    only if it is a copy of another, or clearly not data.
    """
    sure = [file for file in files if file.suffix.lower() in suffixes.SURE]
    sure = sure or [file for file in files if file.suffix.lower() != ".txt"] or files
    parts: list[Part] = []
    report = ReadReport()
    # The files that are surely data come first, so that the others can be recognised as copies.
    for file in sure + [file for file in files if file not in sure]:
        optional, alone = file not in sure, len(files) == 1
        file_parts = _parts_of(file, settings, report, optional, guess, alone, schema)
        if optional and file_parts and _domains(file_parts) <= _domains(parts):
            report.leave_out("a copy in another format", [file.name])
        else:
            parts += file_parts
    table_of(parts[0]).report.add(report)
    return parts


def _parts_of(
    file: Path,
    settings: TableSettings,
    report: ReadReport,
    optional: bool,
    guess: bool,
    alone: bool,
    schema: InputSchema | None,
) -> list[Part]:
    """Parse one file, and return a result for each table or sheet of samples in it.

    Sheets that hold only notes are skipped, and listed in `report`. An `optional` file may be notes
    as a whole, and then the result is empty. `alone` says that it is the data's only file.
    """
    try:
        parsed = formats.parse(file, settings)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from None
    except UserError as error:
        if not optional:
            raise
        if not formats.is_prose(file):
            raise _with_skip_as_cure(error, file) from None
        parsed = []
    parts: list[Part] = []
    refusals: list[tuple[Frame, NoTable]] = []
    guessed: tuple[str, ...] = ()
    if guess:  # with several files or sheets, their names are the domains
        guessed = ("label", "domain") if alone and len(parsed) == 1 else ("label",)
    for part in parsed:
        try:
            parts.append(
                Roles(part, settings, guessed, schema) if isinstance(part, Frame) else part
            )
        except NoTable as error:
            assert isinstance(part, Frame)
            refusals.append((part, error))
    parts = [p for p in parts if not (optional and isinstance(p, Roles) and _is_notes(p.frame))]
    for frame, refusal in refusals:
        if not (parts or optional):
            raise refusal
        if not _is_notes(frame):
            raise _with_skip_as_cure(refusal, file, frame.sheet)
        if frame.sheet:  # its report may name the hidden sheets
            report.add(ReadReport(left_out=frame.report.left_out))
    skipped_sheets = [f"sheet {frame.sheet}" for frame, _ in refusals]
    report.leave_out("not a table of samples", skipped_sheets if parts else [file.name])
    if len(parts) == 1:  # then the file's name is the domain, and not the sheet's
        table_of(parts[0]).sheet = ""
    return parts


def _with_skip_as_cure(error: UserError, file: Path, sheet: str = "") -> NeedsSetting:
    """Return the same error, with the advice to skip the file or sheet."""
    problem = error.problem if isinstance(error, NeedsSetting) else str(error)
    problem = f"Sheet {sheet} of {problem}" if sheet else problem
    return NeedsSetting(problem, cure_by_skipping(sheet or file.name))


def _is_notes(frame: Frame) -> bool:
    """Return True if a frame looks like notes: one column, or few rows and no numbers."""
    kinds = [values.kind_of(cells) for cells in frame.columns if any(cells[:50].to_pylist())]
    return len(kinds) < 2 or ("number" not in kinds and len(frame.numbers) < 100)


def _domains(parts: list[Part]) -> set[str]:
    """Return the normalised names of the domains that have rows in these files or sheets."""
    return set(map(name_key, domain_codes(list(map(table_of, parts)))[1]))


def _floats(table: Table, settings: TableSettings) -> np.ndarray:
    """Return a table's features as float32, with gaps as NaN. Infinite values are refused."""
    with np.errstate(over="ignore"):
        samples = np.require(table.features, np.float32, ["C", "W"])
    rows = samples.reshape(len(samples), -1)
    if isinstance(settings.missing, list):
        for mark in gaps.numeric_marks(settings.missing):
            rows[rows == np.float32(mark)] = np.nan
    else:
        for place in range(rows.shape[1]):
            if marks := settings.gap_marks(table.feature_name(place)):
                rows[:, place] = gaps.blanked(rows[:, place], gaps.numeric_marks(marks))
    if np.isfinite(rows).all():
        return samples
    if len(bad := np.flatnonzero(np.isinf(rows).any(axis=1))):
        raise UserError(
            f"{table.file}: infinite features in {plural(len(bad), table.unit)}: {table.unit} "
            f"{join_truncated(table.numbers[bad], 10)}. Correct them, or leave those cells empty."
        )
    rows[np.isnan(rows)] = np.nan  # NaN has many bit patterns, and the digest needs one
    table.report.gaps = table.report.gaps or [f"the features of {table.file.name}"]
    return samples


def suspected_gaps(
    tables: list[Table], settings: TableSettings, is_source: Callable[[str], bool]
) -> dict[str, list[float]]:
    """Return, by feature, the values like -999 in the sources that may stand for a gap.

    A feature is not searched if the study's `missing` setting covers it.
    """
    codes, names = domain_codes(tables)
    in_sources = np.array([*map(is_source, names), False])[codes]
    chosen = np.split(in_sources, np.cumsum([len(table.numbers) for table in tables]))
    suspects: dict[str, list[float]] = {}
    for table, rows in zip(tables, chosen, strict=False):
        matrix = table.features
        if matrix is None or matrix.dtype != np.float32 or table.is_sparse or not rows.any():
            continue
        matrix = (matrix if rows.all() else matrix[rows]).reshape(rows.sum(), -1)
        spellings = {column_key(name): name for name in table.report.features}
        # Reading one column of a large matrix is slow, so first look at each one's extremes.
        with ThreadPoolExecutor(2) as pool:
            ends = [pool.submit(end.reduce, matrix, initial=0) for end in (np.fmin, np.fmax)]
        for place, pair in enumerate(zip(ends[0].result(), ends[1].result(), strict=True)):
            key = table.feature_name(place)
            if not any(gaps.is_like_a_mark(f"{end:g}") for end in pair) or key in table.categories:
                continue
            if settings.gap_marks(key) is not None:
                continue
            if marks := gaps.suspected_marks(matrix[:, place]):
                name = spellings.setdefault(key, key)
                suspects[name] = sorted({*suspects.get(name, []), *marks})
    return suspects


def _refuse_marks_of_no_column(parts: list[Part], settings: TableSettings) -> None:
    """Raise an error if the setting `missing` names a column that the data does not have."""
    if isinstance(settings.missing, list):
        return
    known = [name for part in parts if isinstance(part, Roles) for name in part.frame.names]
    first = table_of(parts[0])
    if first.features is not None:
        known += map(first.feature_name, range(first.features[0].size))
    for name in settings.missing:
        if column_key(name) not in map(column_key, known):
            raise UserError(
                f"`missing` names the column '{name}', but {first.file} has none. "
                f"{suggest(name, dict.fromkeys(known))}"
            )


def _pixels(table: Table) -> np.ndarray:
    """Return a table's features as images of bytes: N x H x W, or with 3 or 4 channels last."""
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
