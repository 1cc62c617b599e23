"""The variants of a study that were run with `--set`. Each has a file, so that clones merge.

results/<study>/variants/<fingerprint>.json   the changes, like `train.lr=1e-3`
"""

from pathlib import Path

from epidg.core.files import fingerprint, read_json, write_json
from epidg.project import RESULTS
from epidg.study.extending import changes_in, read_study, with_changes
from epidg.study.study import Study


def record(study: Study) -> None:
    """Remember the study's changes, if it has any, so that its runs can be found later."""
    changes = changes_in(study.document)
    file = RESULTS / study.name / "variants" / f"{fingerprint(changes)}.json"
    if changes and not file.exists():
        write_json(file, {"changes": changes})


def files_of(name: str) -> list[Path]:
    return sorted((RESULTS / name / "variants").glob("*.json"))


def changes_of(file: Path) -> list[str]:
    return list(read_json(file)["changes"])


def read(name: str, file: Path) -> Study:
    """Apply a variant's changes to a study's file. Its results are in the variant's folder."""
    return Study(file.parents[1].name, with_changes(read_study(name), changes_of(file)))
