"""Write the study files that `epidg.run` and `epidg deploy` generate."""

import json
from typing import Any

import yaml

from epidg.core.files import Json, write_text
from epidg.errors import UserError
from epidg.project import STUDIES, study_files

_MARK = "# Written by epidg, which may write it again. To keep your edits, remove this line.\n"


def write_generated(name: str, content: Json) -> None:
    """Write the study `name`. Refuse to replace a file that the user wrote or took over."""
    file = study_files().get(name, STUDIES / f"{name}.yaml")
    if file.parent != STUDIES or (
        file.exists() and not file.read_bytes().startswith(_MARK.encode())
    ):
        raise UserError(f"{file} is not epidg's to write. Choose another name, or move it away.")
    write_text(file, _MARK + as_yaml(content))


def as_yaml(content: Json) -> str:
    """Format the keys of a study as YAML, in the order given."""
    plain = json.loads(json.dumps(content, default=_plain))  # without tuples and NumPy's numbers
    return yaml.safe_dump(
        plain, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _plain(value: Any) -> Any:
    """Convert a value that JSON lacks: an array or a range to a list, and all else to text."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)
