"""The settings that `epidg new` writes for a table: every column's role, and the marks of gaps."""

from pathlib import Path

from epidg.core.files import Json
from epidg.data.readers import features, reading
from epidg.data.readers.giveaways import REASONS
from epidg.data.readers.roles import METADATA, Roles
from epidg.data.readers.table import Columns, TableSettings

_MOST_LISTED = 100  # features. Of more, the study lists those that are left out.


def propose_columns(
    files: list[Path], settings: TableSettings, given: Json
) -> tuple[Json, list[str]]:
    """Return the study's `columns`, and a sentence on each column that would give answers away."""
    settings = settings.model_copy(update={"columns": Columns(**given, categorical=["auto"])})
    frames = [part for part in reading.read_parts(files, settings, True) if isinstance(part, Roles)]
    if not frames:  # arrays
        return given, []
    first, columns = frames[0], features.survey(frames, settings, lambda domain: True)
    # Files may call a role by different usual names, and then the reader finds each of them.
    proposed: Json = {
        role: first.frame.names[place]
        for role, place in first.places.items()
        if all(first.frame.names[place] in other.frame.names for other in frames)
    }
    used, categorical, sentences = [], [], []
    for column in columns:
        if column.giveaway == "group" and "group" not in proposed:
            proposed["group"] = column.name
        elif column.giveaway in ("", "code") and not column.unused:
            used.append(column.name)
            categorical += [column.name] * (column.kind == "category" or column.giveaway == "code")
        elif column.giveaway:
            sentences.append(f"Column '{column.name}' is left out: it {REASONS[column.giveaway]}.")
    names = dict.fromkeys(name for roles in frames for name in roles.frame.names)
    taken = {roles.frame.names[place] for roles in frames for place in roles.places.values()}
    ignored = [name for name in names if name and name not in {*used, *taken, *proposed.values()}]
    if "path" in first.places:
        return proposed | ({"ignore": ignored} if len(ignored) <= METADATA else {}), sentences
    is_listed = len(set(used)) == len(used) <= _MOST_LISTED
    is_listed &= all(set(used) <= set(roles.frame.names) for roles in frames)
    proposed |= {"features": used * is_listed, "categorical": categorical, "ignore": ignored}
    return {key: value for key, value in proposed.items() if value}, sentences


def propose_missing(files: list[Path], settings: TableSettings) -> list[float]:
    tables = reading.read_alike(files, settings.model_copy(update={"missing": []}))
    marks = reading.gap_marks(tables, lambda domain: True)
    return [int(mark) if mark.is_integer() else mark for mark in sorted(marks)]
