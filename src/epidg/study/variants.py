"""The variants of a study that were run with `--set`. Each has a file, so that clones merge.

results/<study>/variants/<fingerprint>.json   the changes, like `train.lr=1e-3`
"""

from pathlib import Path

from epidg.core.files import fingerprint, read_json, write_json
from epidg.project import RESULTS
from epidg.study.extending import changes_in, read_study, with_changes
from epidg.study.study import Study


def record(study: Study) -> None:
    """Write the study's `--set` changes to a file, if it has any, to find its runs later."""
    changes = changes_in(study.document)
    file = RESULTS / study.name / "variants" / f"{fingerprint(changes)}.json"
    if changes and not file.exists():
        write_json(file, {"changes": changes})


def files_of(name: str) -> list[Path]:
    """Return the JSON files that record the `--set` changes that this study was run with."""
    return sorted((RESULTS / name / "variants").glob("*.json"))


def changes_of(file: Path) -> list[str]:
    """Return the changes in a variant's file, like `["train.lr=1e-3"]`."""
    return list(read_json(file)["changes"])


def read(name: str, file: Path) -> Study:
    """Return the study `name` with the changes in a variant's `file` applied.

    The returned study is named after the results folder that holds the file.
    """
    return Study(file.parents[1].name, with_changes(read_study(name), changes_of(file)))
