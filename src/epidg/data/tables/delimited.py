"""CSV and its relatives, as people and spreadsheets really save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from epidg.core.errors import UserError
from epidg.core.text import decode
from epidg.core.wording import join_truncated
from epidg.data.tables import numbers
from epidg.data.tables.table import (
    ROLES,
    USUAL_NAMES,
    Table,
    TableSettings,
    column_key,
    feature_columns,
    find_roles,
    label_text,
    labels_are_last,
    lists_images,
    setting_hint,
)

# In order of preference: where semicolons and commas both fit, the commas are decimal ones.
_DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_HEAD = 60  # rows to work out the layout from

Row = tuple[int, list[str]]  # a line's number and its cells


class Delimited:
    def __init__(self, file: Path, settings: TableSettings) -> None:
        self.file, self.settings = file, settings
        with file.open("rb") as raw:
            # All of it, unless it is huge: one accent far down decides between UTF-8 and Windows.
            self.encoding = decode(raw.read(), file)[1].replace("utf_8", "utf_8_sig")
        self.delimiter = _DELIMITERS.get(settings.delimiter) or self._sniff()
        head = list(islice(self._rows(self.delimiter), _HEAD))
        if not head:
            raise UserError(f"{file} holds no samples. Fill it or remove it.")
        self.header, self.first_line = self._find_header(head)
        body = [cells for line, cells in head if line >= self.first_line]
        if self.header and body and all(len(c) == len(self.header) + 1 and c[-1] for c in body):
            if not all(re.fullmatch(r"\d+", cells[0]) for cells in body):
                raise self._misfit(self.first_line, len(body[0]), len(self.header))
            self.header = ["", *self.header]  # R writes no name above its row numbers
        width = max(_used(cells) for cells in ([self.header] if self.header else body[:5]))
        self.names = self.header[:width] or [f"column {i + 1}" for i in range(width)]

    def read(self) -> Table:
        columns, notes = self.settings.columns, list[str]()
        roles = find_roles(self.names, columns, self.file)
        chosen = feature_columns(self.names, roles, columns, self.file)
        chosen = [i for i in chosen if self.names[i] or not self._is_filler(i)]
        unlabelled = "label" not in roles and self.settings.lacks_labels(len(chosen))
        if "label" not in roles and chosen and "path" not in roles and not unlabelled:
            ends = [(cells[chosen[0]], cells[chosen[-1]]) for _, cells in self._body()]
            if ends:
                labels_are_last([end[0] for end in ends], [end[1] for end in ends], self.file)
            roles["label"] = chosen.pop()
            notes += [f"The labels are the last column, {self.names[roles['label']]}."] * bool(
                self.header
            )
        if not columns.features:
            words = self._text_columns(chosen)
            chosen = [i for i in chosen if i not in words]
            first = next(self._body(), (0, self.names))[1]
            if "path" in roles and lists_images(self.file, first[roles["path"]], len(chosen)):
                chosen = []
            elif words:
                notes.append(
                    f"Not used, being text: column {join_truncated(self.names[i] for i in words)}."
                )
        if not ("label" in roles or unlabelled) or not (chosen or "path" in roles):
            raise UserError(
                f"{self.file} needs a `label` column, and either features or a `path` column. "
                f"Rename its columns, or {setting_hint('columns: {label: NAME}')}."
            )
        mark = self._decimal_mark(chosen)
        lines, rows = [], []
        text: dict[str, list[str]] = {role: [] for role in roles}
        for line, cells in self._body():
            lines.append(line)
            for role, position in roles.items():
                cell = cells[position]
                text[role].append(cell if role == "path" else label_text(cell))
            if chosen:
                rows.append(self._numbers(line, cells, chosen, mark))
        features = np.stack(rows) if rows else None
        names = [column_key(self.names[i]) for i in chosen if self.header]
        return Table(self.file, text, features, lines, "line", names, notes)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with self.file.open(encoding=self.encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise UserError(f"{self.file} is not plain text. Save it as CSV in UTF-8.") from None

    def _rows(self, delimiter: str) -> Iterator[Row]:
        """All rows but the empty ones, comments and Excel's `sep=` line."""
        with self._opened() as text:
            lines = (line.replace("\x1a", "").lstrip("\ufeff") for line in text)
            if delimiter == " ":
                lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            line = 1
            try:
                for raw in reader:
                    cells = [cell.strip() for cell in raw]
                    remark = _used(cells) == 1 and cells[0].lower().startswith(("#", "sep=", "```"))
                    if any(cells) and not remark:
                        yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                if "field limit" not in str(error) or hasattr(self, "delimiter"):
                    raise UserError(
                        f"{self.file}, line {line}: not valid CSV ({error}). "
                        "Look for a quote that is never closed."
                    ) from None

    def _sniff(self) -> str:
        def fit(delimiter: str) -> float:
            widths = [len(cells) for _, cells in islice(self._rows(delimiter), _HEAD)]
            split = Counter(width for width in widths if width > 1)
            share = max(split.values(), default=0) / max(1, len(widths))
            return share / 2 if delimiter == " " else share  # any text has spaces in it

        fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS.values()}
        return next(d for d in fits if fits[d] >= 0.75 * max(fits.values()))

    def _find_header(self, head: list[Row]) -> tuple[list[str], int]:
        """The header, if there is one, and the line where the samples start."""
        columns = self.settings.columns
        known = {name for role in ROLES for name in USUAL_NAMES[role].split()}
        known |= {column_key(getattr(columns, role) or "label") for role in ROLES}
        usual = sorted(_filled(cells) for _, cells in head)[len(head) * 2 // 3]
        above: Row | None = None
        for line, cells in head:
            filled = _filled(cells)
            figures = sum(map(numbers.is_number, cells))
            names = [cell for cell in cells if cell and not numbers.is_number(cell)]
            counted = [cell for cell in cells if cell and cell not in names]
            # pandas calls unnamed columns 0, 1, 2...
            counting = len(counted) > 1 and all(
                cell == str(int(counted[0] == "1") + i) for i, cell in enumerate(counted)
            )
            if filled <= max(1, usual / 2) and figures <= filled / 2:
                continue  # a title
            named = any(column_key(name) in known for name in names)
            wide = filled >= usual - 1 or (len(cells) >= usual and len(names) > 2)
            if wide and ((named and (counting or not figures)) or (counting and len(counted) > 4)):
                return cells, line + 1
            if figures:
                return (above[1], above[0] + 1) if above else ([], line)
            above = (line, cells) if filled >= usual - 1 else above
        first_line, first = next((row for row in head if _filled(row[1]) >= usual), head[0])
        return first, first_line + 1

    def _body(self) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in self._rows(self.delimiter):
            if line >= self.first_line and cells != self.header:  # joined files repeat the header
                if len(cells) < width or _used(cells) > width:
                    raise self._misfit(line, len(cells), width)
                yield line, cells

    def _misfit(self, line: int, found: int, width: int) -> UserError:
        name = next(name for name, mark in _DELIMITERS.items() if mark == self.delimiter)
        return UserError(
            f"{self.file}, line {line}: {found} values where {width} are expected, with {name} as "
            f"the delimiter. Mend or remove the line, or {setting_hint('delimiter:')}."
        )

    def _is_filler(self, position: int) -> bool:
        """An unnamed column is empty, or the row numbers that pandas and R put first."""
        first = not any(self.names[:position])
        return first or not any(cells[position] for _, cells in self._body())

    def _text_columns(self, chosen: list[int]) -> list[int]:
        """Those with words in them and not one number. One stray word is damage, and is named."""
        candidates, worded = set(chosen), set()
        for _, cells in self._body():
            candidates = {i for i in candidates if not numbers.is_number(cells[i])}
            worded |= {i for i in candidates if not numbers.is_value(cells[i])}
            if not candidates:
                break
        return sorted(candidates & worded)

    def _decimal_mark(self, chosen: list[int]) -> str:
        if self.settings.decimal != "auto":
            return "." if self.settings.decimal == "point" else ","
        mark, doubtful = numbers.decimal_mark(c[i] for _, c in self._body() for i in chosen)
        if doubtful and ("," in doubtful or self.delimiter == ";"):
            line = next(line for line, cells in self._body() if any(doubtful in c for c in cells))
            raise UserError(
                f"{self.file}, line {line}: '{doubtful}' could have a decimal mark or a thousands "
                f"separator. To say which, {setting_hint('decimal: point')}, or `decimal: comma`."
            )
        return mark or "."

    def _numbers(self, line: int, cells: list[str], chosen: list[int], mark: str) -> np.ndarray:
        try:
            with np.errstate(over="ignore"):
                return numbers.parse_row([cells[i] for i in chosen], mark).astype(np.float32)
        except ValueError as error:
            position = chosen[error.args[0]]
            name, cell = self.names[position], cells[position][:40]
            like = f" with `{mark}` as its decimal mark" if numbers.is_number(cell) else ""
            raise UserError(
                f"{self.file}, line {line}: '{cell}' in '{name}' is not a number{like}. Correct "
                f"it or, if the column is no feature, "
                f"{setting_hint(f'columns: {{ignore: [{name}]}}')}."
            ) from None


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _used(cells: list[str]) -> int:
    """The width without the empty cells that spreadsheets add on the right."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)
