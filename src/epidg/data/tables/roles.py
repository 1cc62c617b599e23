"""Give each column of a frame its role, whatever the file's format."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from epidg.core.errors import UserError
from epidg.core.project import user_path
from epidg.core.wording import join_truncated
from epidg.data.folders import as_on_disk, listing
from epidg.data.images import is_image
from epidg.data.tables import features
from epidg.data.tables.frame import Frame
from epidg.data.tables.names import (
    IDENTIFIER,
    ROW_NAME,
    USUAL_NAMES,
    NoTable,
    find_column,
    find_roles,
    labels_are_last,
    looks_like_labels,
)
from epidg.data.tables.table import (
    Columns,
    Table,
    TableSettings,
    Unlabelled,
    column_key,
    domain_text,
    label_text,
    setting_hint,
)

_NUMBER = re.compile(r"(.*[_.])?(no|nr|num|number|n°|id|serial|record|case|line|index)\.?|")
METADATA = 16  # up to so many columns of numbers beside images are their width, age and so on


def table_of(frame: Frame, settings: TableSettings) -> Table:
    columns, account, file = settings.columns, frame.account, frame.file
    if not len(frame.numbers):
        raise NoTable(f"{file} holds no samples. Fill it or remove it.")
    only_features = isinstance(settings, Unlabelled) and bool(columns.features)
    roles = {} if only_features else roles_of(frame, columns)
    chosen = _candidates(frame, roles, columns)
    unlabelled = only_features or ("label" not in roles and settings.lacks_labels(len(chosen)))
    if "label" not in roles and not unlabelled:
        if not chosen or "path" in roles:
            hint = setting_hint("columns: {label: NAME}")
            raise NoTable(f"{file} needs a `label` column. Rename one, or {hint}.")
        first, last = (values_of(frame, chosen[end]) for end in (0, -1))
        labels_are_last(first, last, frame.names[chosen[-1]], file)
        roles["label"] = chosen.pop()
        if frame.has_header:
            account.remarks.append(
                f"The labels are the last column, {frame.names[roles['label']]}."
            )

    categorical = features.categorical(frame, chosen, columns)
    if not columns.features:
        words = [n for n in chosen if n not in categorical and features.is_text(frame.columns[n])]
        chosen = [n for n in chosen if n not in words]
        account.leave_out("text", _named(frame, words))
    spelling = {"domain": domain_text, "path": lambda value: str(value or "")}
    text = {role: texts_of(frame, n, spelling.get(role, label_text)) for role, n in roles.items()}
    if "path" in roles and (folder := _folder_of_images(frame, text["path"], chosen, columns)):
        account.leave_out("beside the images", _named(frame, chosen))
        text["path"], chosen = [path and str(folder / user_path(path)) for path in text["path"]], []
    elif "path" in roles:
        account.remarks.append(
            f"The samples are rows of features. No file named in {frame.names[roles.pop('path')]} "
            "is opened."
        )
    if not chosen and "path" not in roles:
        hint = setting_hint("columns: {categorical: auto}")
        raise NoTable(
            f"{file} has no column of numbers, and text is not supported as a feature. For "
            f"categories, {hint}. Turn free text into embeddings first, as with the package "
            "sentence-transformers, and save those."
        )
    for position in () if columns.features else chosen:
        if counts_rows(frame, position, text.get("domain")):
            raise UserError(
                f"{file}: column '{frame.names[position]}' numbers the rows, and may give their "
                f"labels away. To leave it out, "
                f"{setting_hint(f'columns: {{ignore: [{frame.names[position]}]}}')}; to keep it, "
                "list all features in `columns: {features: [...]}`."
            )
    account.roles |= {role: [frame.names[position]] for role, position in roles.items()}
    table = Table(file, text, None, frame.numbers, frame.unit, account=account, sheet=frame.sheet)
    if chosen:
        features.fill(table, frame, chosen, categorical, settings)
    return table


def roles_of(frame: Frame, columns: Columns) -> dict[str, int]:
    """Those that the study or the columns' names give."""
    roles = find_roles(frame.names, columns, frame.file)
    if columns.label is None and "label" in roles:
        keys, last = set(map(column_key, frame.names)), len(frame.names) - 1
        beside_its_axes = column_key(frame.names[roles["label"]]) == "y" and "x" in keys
        others = [n for n in range(last + 1) if n not in roles.values()]
        if beside_its_axes and others and looks_like_labels(values_of(frame, others[-1])):
            is_classes = looks_like_labels(values_of(frame, roles["label"]))
            if others[-1] > roles["label"] and ("z" in keys or not is_classes):
                del roles["label"]
    return roles


def _candidates(frame: Frame, roles: dict[str, int], columns: Columns) -> list[int]:
    """The columns that may be features."""
    names, account = frame.names, frame.account
    rest = [position for position in range(len(names)) if position not in roles.values()]
    categorical = [find_column(names, n, frame.file) for n in columns.categorical if n != "auto"]
    if columns.features:
        chosen = [find_column(names, name, frame.file) for name in columns.features]
        chosen += [position for position in categorical if position not in chosen]
        if taken := [role for role in ("label", "domain") if roles.get(role) in chosen]:
            raise UserError(
                f"{frame.file}: '{names[roles[taken[0]]]}' is the {taken[0]}, so it cannot be a "
                "feature too. Take it out of `columns: {features: [...]}`."
            )
        account.leave_out("left out by the study", _named(frame, sorted(set(rest) - set(chosen))))
        return chosen
    ignored, chosen = set(map(column_key, columns.ignore)), []
    for position in rest:
        key = column_key(names[position])
        if position in categorical:
            chosen.append(position)
        elif key in ignored:
            account.leave_out("left out by the study", _named(frame, [position]))
        elif not names[position] and not any(values_of(frame, position)):
            continue  # as spreadsheets add
        elif ROW_NAME.fullmatch(key) or not any(names[: position + 1]):  # pandas's have no name
            account.leave_out("the rows' names", _named(frame, [position]))
        elif gives_answer_away(key):
            raise UserError(
                f"{frame.file}: column '{names[position]}' does not look like a feature. To leave "
                f"it out, {setting_hint(f'columns: {{ignore: [{names[position]}]}}')}; to keep its "
                f"samples together, `columns: {{group: {names[position]}}}`."
            )
        else:
            chosen.append(position)
    return chosen


def gives_answer_away(key: str) -> bool:
    """By its name: a second label, or whose sample it is."""
    return bool(len(key) > 1 and key in USUAL_NAMES["label"].split() or IDENTIFIER.fullmatch(key))


def counts_rows(frame: Frame, position: int, domains: list[str] | None = None) -> bool:
    """Whole numbers that no domain has twice: without a gap, or under a name like `No.`."""
    column = frame.columns[position]
    if pa.types.is_nested(column.type) or len(column) < 10:
        return False
    if not all(re.fullmatch(r"\d{1,15}", label_text(value)) for value in column[:10].to_pylist()):
        return False
    try:
        values = np.asarray(column.cast(pa.float64()))
    except pa.ArrowInvalid:
        return False
    named = bool(_NUMBER.fullmatch(column_key(frame.names[position])))

    def counts(numbers: np.ndarray) -> bool:
        gapless = np.ptp(numbers) == len(numbers) - 1
        return bool(gapless or named) and len(np.unique(numbers)) == len(numbers)

    if counts(values) or not domains:
        return counts(values)
    codes = np.asarray(pa.array(domains).dictionary_encode().indices)
    parts = (values[codes == code] for code in range(codes.max() + 1))
    return len(values) > 5 * (codes.max() + 1) and all(map(counts, parts))


def _folder_of_images(
    frame: Frame, paths: list[str], chosen: list[int], columns: Columns
) -> Path | None:
    """Where the paths start from. None if the table holds features, and only names their images."""
    nested = any(pa.types.is_nested(frame.columns[position].type) for position in chosen)
    if columns.features or nested or len(chosen) > METADATA:
        return None
    row = next((row for row, path in enumerate(paths) if path), 0)
    beside, path = frame.file.parent, user_path(paths[row])
    if as_on_disk(beside / path).exists():
        return beside
    found = [f for f in [*listing(beside)[0], Path()] if as_on_disk(f / path).is_file()]
    if len(found) == 1:
        frame.account.remarks.append(f"The images' paths start from {found[0]}/.")
        return found[0]
    if chosen and not found and not (columns.path and is_image(path.name)):
        return None
    where = f", but one in each of {join_truncated(found)}" if found else ""
    raise UserError(
        f"{frame.place(row)}: there is no {beside / path}{where}. Write paths that start from the "
        "table's folder."
    )


def texts_of(frame: Frame, position: int, spell: Callable[[object], str] = label_text) -> list[str]:
    if pa.types.is_nested((column := frame.columns[position]).type):
        raise UserError(
            f"{frame.file}: column '{frame.names[position]}' holds lists or records, not one value "
            f"in each row. Save it again, or {setting_hint('columns: {ignore: [NAME]}')}."
        )
    encoded = column.dictionary_encode(null_encoding="encode")
    spelt = np.array([spell(value) for value in encoded.dictionary.to_pylist()], dtype=object)
    texts: list[str] = spelt[encoded.indices.to_numpy()].tolist()
    return texts


def values_of(frame: Frame, position: int) -> list[object]:
    column = frame.columns[position]
    return [] if pa.types.is_nested(column.type) else list(column.to_numpy(zero_copy_only=False))


def _named(frame: Frame, positions: list[int]) -> list[str]:
    names = (frame.names[position] or str(position + 1) for position in positions)
    return [f"column {name}" if frame.has_header else name for name in names]
