"""Where a model's input is from: its name, and its class and domain if the data gives them."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from epidg.data.input_schema import InputSchema
from epidg.data.readers.domains import named_by_file
from epidg.data.readers.folders import listing
from epidg.data.readers.names import USUAL_NAMES
from epidg.data.readers.table import Table, code_text, column_key
from epidg.data.samples import PARTS, name_key

if TYPE_CHECKING:
    from epidg.data.readers.parsing.frame import Frame


class Origin(NamedTuple):
    """A sample's name, with its class and its domain as the data spells them, or "" if unknown."""

    name: str
    label: str = ""
    domain: str = ""


def of_file(file: Path, given: Path, classes: tuple[str, ...]) -> Origin:
    """Read an image's or a clip's class and domain from a path like `<domain>/<class>/<file>`.

    Its folder is a class if it is named like one of the model's `classes`, or if it lies inside the
    `given` folder beside one that is. The domain is the folder above, passing over `train`, `test`
    and the like. It must be the `given` folder, or lie inside it.
    """
    folder = file.parent
    name = folder.resolve().name if folder.name in ("", "..") else folder.name
    names, above = {name_key(name)}, []
    if folder != given and folder.is_relative_to(given):
        names = _subfolder_keys(folder.parent.absolute())
        above = [given.resolve().name, *folder.parent.relative_to(given).parts]
    if names.isdisjoint(map(name_key, classes)):
        return Origin(str(file))
    domains = [part for part in above if part.lower() not in PARTS]
    return Origin(str(file), name, domains[-1] if domains else "")


@lru_cache(maxsize=1024)
def _subfolder_keys(folder: Path) -> set[str]:
    """Return the names of a folder's subfolders, in the form in which names are compared."""
    return {name_key(subfolder.name) for subfolder in listing(folder)[0]}


def of_rows(
    names: list[str], parsed: "Frame | Table", table: Table, schema: InputSchema
) -> list[Origin]:
    """Return the name, the class and the domain of each row in a model's input file.

    `parsed` is the file as it was read, and `table` is it after matching to the model's features. A
    labelled file with no domain column is a domain of its own name, as in a study, unless the
    training data had such a column.
    """
    labels = _column_of("label", parsed, table, schema)
    domains = _column_of("domain", parsed, table, schema)
    file_name = named_by_file(table)[0]
    if labels and not domains and "domain" not in schema.roles and file_name.lower() not in PARTS:
        domains = [file_name] * len(names)
    unknown = [""] * len(names)
    return list(map(Origin, names, labels or unknown, domains or unknown))


def _column_of(role: str, parsed: "Frame | Table", table: Table, schema: InputSchema) -> list[str]:
    """Return each row's `label` or `domain` as text, or [] if the file has no such column.

    The column has the name that it had in the training data, or else a usual name like `class`.
    """
    if not isinstance(parsed, Table):
        keys = list(map(column_key, parsed.names))
        wanted = [schema.roles[role]] if role in schema.roles else USUAL_NAMES[role].split()
        for key in map(column_key, wanted):
            if key in keys and key not in schema.feature_names:
                return list(map(code_text, parsed.columns[keys.index(key)].to_pylist()))
    return list(table.text.get(role, []))
