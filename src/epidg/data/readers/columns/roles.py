"""Find the columns of a frame that are not features: its label, domain, path, split and group."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from epidg.core.wording import join_truncated
from epidg.data.images import is_image
from epidg.data.input_schema import InputSchema
from epidg.data.read_report import BY_THE_STUDY
from epidg.data.readers.columns import ids, values
from epidg.data.readers.columns.matching import columns_for_model
from epidg.data.readers.folders import as_on_disk, listing
from epidg.data.readers.names import (
    CODES,
    USUAL_NAMES,
    NoTable,
    find_column,
    looks_like_labels,
    require_labels_last,
    roles_by_name,
)
from epidg.data.readers.numbers import distinct
from epidg.data.readers.parsing.frame import Frame
from epidg.data.readers.table import (
    Columns,
    Table,
    TableSettings,
    Unlabelled,
    code_text,
    column_key,
    label_text,
)
from epidg.errors import UserError
from epidg.project import user_path

# Beside a column of paths, up to this many other columns only describe the images (width, age and
# so on). A table with more is read as features.
METADATA = 16
_LABELS = {"outcome", "diagnosis", "result", "response", "activity"}
_PLACES = (
    "site hospital clinic center centre institution cohort study dataset source location region "
    "country city batch scanner camera device machine plant school store"
)
_PEOPLE = "subject user participant person speaker"  # the domains, if no column names a place


class Roles:
    """Which column of a frame has which role, and a table for it that has no features yet."""

    def __init__(
        self,
        frame: Frame,
        settings: TableSettings,
        guess: tuple[str, ...] = (),
        schema: InputSchema | None = None,
    ) -> None:
        """Find which columns hold the label, the domain and other roles, and read them.

        They are stored in `table`. `guess` names the roles to guess for a new study. An unclear
        guess raises an error that asks the user. With a model's `schema`, the features are the
        columns that the model takes.
        """
        if not len(frame.numbers):
            raise NoTable(f"{frame.file} holds no samples. Fill it or remove it.")
        columns = columns_for_model(frame, settings, schema) if schema else settings.columns
        self.frame, self.are_listed = frame, bool(columns.features)
        only_features = isinstance(settings, Unlabelled) and self.are_listed
        self.places = {} if only_features else self._named(columns)
        if "domain" in guess and "domain" not in self.places:
            self.places["domain"] = self._guess_domain()
        if "label" in guess and columns.label is None:
            self.places["label"] = self._guess_label()
        # `candidates` may become features. `unused` columns may not, but one may become the group.
        self.unused: list[int] = []
        self.why_unused = BY_THE_STUDY
        self.candidates = self._candidates(columns)
        needs_label = not only_features and not settings.lacks_labels(len(self.candidates))
        if needs_label and "label" not in self.places:
            self._take_last_as_label()
        self.table = Table(frame.file, {}, None, frame.numbers, frame.unit, sheet=frame.sheet)
        self.table.report = frame.report
        for role, place in list(self.places.items()):
            self._read_text(role, place)
        if "path" in self.places:
            self._find_images(columns)
        frame.report.roles |= {role: [frame.names[place]] for role, place in self.places.items()}

    def take_as_group(self, place: int) -> None:
        """Use the column at this position as the group, whose rows a split keeps together."""
        self.places["group"] = place
        self.unused = [other for other in self.unused if other != place]
        self._read_text("group", place)
        self.frame.report.roles["group"] = [self.frame.names[place]]

    def leave_out(self, why: str, places: list[int]) -> None:
        """Note in the report that the columns at these positions are skipped, and why."""
        names = (self.frame.names[place] or str(place + 1) for place in places)
        self.frame.report.leave_out(why, (f"column {n.removeprefix('column ')}" for n in names))

    def _values(self, place: int) -> list[object]:
        """Return a column's first 20,000 values, or [] if it holds lists."""
        column = self.frame.columns[place]
        return [] if pa.types.is_nested(column.type) else list(column[:20_000].to_numpy())

    def _free(self) -> list[int]:
        """Return the positions of the columns that have no role, such as label or domain."""
        return [n for n in range(len(self.frame.names)) if n not in self.places.values()]

    def _named(self, columns: Columns) -> dict[str, int]:
        """Return the column position of each role, such as `label`, that is found by name.

        The name is given in the study's `columns`, or is a usual one for the role.
        """
        names = self.frame.names
        # A column called `group` may be the arm of a trial, so its values decide that later.
        usual = ("label", "domain", "path", "split")
        self.places = places = roles_by_name(names, columns, self.frame.file, usual)
        path = places.get("path") if columns.path is None else None
        if path is not None and values.kind_of(self.frame.columns[path]) == "number":
            del places["path"]  # such as `image`, for the number of images in an email
        keys, free = list(map(column_key, names)), self._free()
        # Beside `x`, and before a column of classes, `y` is an axis.
        is_axis = columns.label is None and "label" in places and keys[places["label"]] == "y"
        if is_axis and "x" in keys and free and free[-1] > places["label"]:
            is_classes = "z" not in keys and looks_like_labels(self._values(places["label"]))
            if looks_like_labels(self._values(free[-1])) and not is_classes:
                del places["label"]
        return places

    def _guess_label(self) -> int:
        """Return the position of the likeliest label column, or raise NoTable if it is unclear."""
        names, by_name = self.frame.names, self.places.pop("label", None)
        if by_name is not None and column_key(names[by_name]) in ("label", "class", "target"):
            return by_name
        free = self._free()
        likely = [n for n in free if looks_like_labels(self._values(n))]
        named = [n for n in likely if column_key(names[n]) in _LABELS]
        if by_name is not None:
            named.append(by_name)
        if len(named) == 1:
            return named[0]
        if not named and free and free[-1] in likely:
            return free[-1]
        hint = "It needs classes: regression is not supported."
        if choices := join_truncated((names[n] for n in named or likely), 12):
            hint = f"It may be {choices}."
        raise NoTable(
            f"{self.frame.file}: which column is to be predicted? Add `--label COLUMN`. {hint}"
        )

    def _guess_domain(self) -> int:
        """Return the position of the one column named like a place or a person, or raise."""
        names, free = self.frame.names, self._free()
        keys = {n: column_key(names[n]).removesuffix("_id").removesuffix("_name") for n in free}
        named = [n for n in free if keys[n] in _PLACES.split()]
        if not named:
            named = [n for n in free if keys[n] in _PEOPLE.split()]
        if len(named) == 1:
            return named[0]
        likely = named or [n for n in free if looks_like_labels(self._values(n))]
        hint = f" It may be {join_truncated((names[n] for n in likely), 12)}." if likely else ""
        raise UserError(
            f"{self.frame.file}: which column says where a row is from, such as its site? "
            f"Add `--domain COLUMN`.{hint}"
        )

    def _take_last_as_label(self) -> None:
        """Make the last column that is not an id the label, or raise NoTable if that is unsafe."""
        frame, candidates = self.frame, self.candidates
        if not candidates or "path" in self.places:
            likely = [frame.names[n] for n in self._free() if looks_like_labels(self._values(n))]
            raise NoTable(
                f"{frame.file} needs a `label` column. Rename one.",
                {f"If it is {name}": {"columns": {"label": name}} for name in likely[:3]},
            )
        ends = [place for place in candidates if not self._may_be_an_id(place)] or candidates
        first, last = self._values(ends[0]), self._values(ends[-1])
        name = frame.names[ends[-1]]
        require_labels_last(first, last, name, frame.file)
        self.places["label"] = ends[-1]
        candidates.remove(ends[-1])
        if frame.has_header:
            frame.report.remarks.append(f"The labels are the last column, {name}.")

    def _may_be_an_id(self, place: int) -> bool:
        """Return True if the column at this position looks like an id or a group, not a label."""
        name = self.frame.names[place]
        if column_key(name) in USUAL_NAMES["group"].split():
            return True
        return bool(ids.what_it_names(name)) and not looks_like_labels(self._values(place))

    def _candidates(self, columns: Columns) -> list[int]:
        """Return the positions of the columns that may be features, and report those ignored."""
        frame, names, free = self.frame, self.frame.names, self._free()
        categorical = [
            find_column(names, n, frame.file) for n in columns.categorical if n != "auto"
        ]
        ignored = set(map(column_key, columns.ignore))
        if columns.features:
            chosen = [find_column(names, name, frame.file) for name in columns.features]
            chosen += [place for place in categorical if place not in chosen]
            for role in ("label", "domain"):
                if self.places.get(role) in chosen:
                    raise UserError(
                        f"{frame.file}: '{names[self.places[role]]}' is the {role}, so it cannot "
                        "be a feature too. Take it out of the list of `features`."
                    )
            others = sorted(set(free) - set(chosen))
            self.unused = [place for place in others if column_key(names[place]) not in ignored]
            self.leave_out(BY_THE_STUDY, [n for n in others if n not in self.unused])
            return chosen
        chosen = []
        for place in free:
            key, is_index = column_key(names[place]), frame.declared.get(names[place]) == "index"
            if place in categorical:
                chosen.append(place)
            elif key in ignored:
                self.leave_out(BY_THE_STUDY, [place])
            elif not names[place] and not any(self._values(place)):
                continue  # an empty column, which spreadsheets often add
            elif is_index or not any(names[: place + 1]):
                self.leave_out("the index of the rows", [place])  # pandas writes it without a name
            else:
                chosen.append(place)
        return chosen

    def _read_text(self, role: str, place: int) -> None:
        """Read the column at this position as text, and store it in the table as this role."""
        column, name = self.frame.columns[place], self.frame.names[place]
        if pa.types.is_nested(column.type):
            raise UserError(
                f"{self.frame.file}: column '{name}' holds lists or records, so it cannot be the "
                f"{role}. Give each row one value, or rename the column."
            )
        cells, places = distinct(column)
        spell = code_text if role in CODES else label_text
        texts = [str(cell or "") if role == "path" else spell(cell) for cell in cells]
        if role == "group":
            is_nobody = ids.names_nobody(texts, np.bincount(places, minlength=len(texts)))
            texts = ["" if nobody else text for text, nobody in zip(texts, is_nobody, strict=True)]
        self.table.set_text(role, places, texts)

    def _find_images(self, columns: Columns) -> None:
        """Make the files in the path column the samples, unless the table has features too."""
        frame, paths = self.frame, self.table.text["path"]
        nested = any(pa.types.is_nested(frame.columns[n].type) for n in self.candidates)
        has_features = columns.features or nested or len(self.candidates) > METADATA
        if has_features or not (folder := self._folder_of_images(paths, columns)):
            name = frame.names[self.places.pop("path")]
            frame.report.remarks.append(
                f"The samples are rows of features. No file named in {name} is opened."
            )
            return
        self.unused, self.why_unused = self.candidates, "not needed to classify the images"
        full_paths = [str(folder / user_path(path)) if path else "" for path in paths]
        self.table.text["path"] = np.array(full_paths, object)
        self.candidates = []

    def _folder_of_images(self, paths: np.ndarray, columns: Columns) -> Path | None:
        """Return the folder that the table's paths start from, judged by the first path.

        Return None if the file is nowhere, and the table can be read as features instead.
        """
        frame, row = self.frame, int(np.argmax(paths != ""))
        table_folder, path = frame.file.parent, user_path(paths[row])
        if as_on_disk(table_folder / path).exists():
            return table_folder
        roots = [f for f in [*listing(table_folder)[0], Path()] if as_on_disk(f / path).is_file()]
        if len(roots) == 1:
            frame.report.remarks.append(f"The images' paths start from {roots[0]}/.")
            return roots[0]
        if self.candidates and not roots and not (columns.path and is_image(path.name)):
            return None
        where = f", but one in each of {join_truncated(roots)}" if roots else ""
        raise UserError(
            f"{frame.place(row)}: there is no {table_folder / path}{where}. Write paths that "
            "start from the table's folder."
        )
