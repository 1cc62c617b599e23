"""The work behind `epidg.run`: write a study's file, launch the study and wait for it."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from epidg.core.files import Json, atomic, fingerprint, sha256
from epidg.data.readers.parsing.formats import arrow_table
from epidg.errors import UserError
from epidg.plan import gitignore
from epidg.plan.plan import Plan
from epidg.project import find_root, read_config, study_file
from epidg.report.listings import all_scores
from epidg.report.results import Results
from epidg.settings import keyword
from epidg.study.recipes import RESNET18, recipe_for
from epidg.study.study import Study
from epidg.study.writing import as_yaml, write_generated
from epidg.workflow import child_launch, new_project

FRAMES = Path("data/frames")


def run(study: str | Json, data: pd.DataFrame | None, name: str, project: Path) -> pd.DataFrame:
    """Run a study and return its scores. The docstring of `epidg.run` explains the arguments."""
    if not (root := find_root(project)):
        root = project.resolve()
        new_project.create(root, only_to_run=True)
    with chdir(root):
        gitignore.update()
        if isinstance(study, str) and data is None:
            name = study_file(study).stem
        else:
            content = _starting_from(study) if isinstance(study, str) else dict(study)
            if data is not None:
                if isinstance(given := content.get("dataset", {}), str):
                    raise UserError(f"The study has `dataset: {given}` and `data` too. Remove one.")
                content["dataset"] = given | {"path": _save_frame(data).as_posix()}
            is_new = not (isinstance(study, str) or "extends" in content)
            if is_new and isinstance(content.get("dataset"), dict):
                content |= _usual_settings(content)
            name = name or f"python_{fingerprint(as_yaml(content))}"
            write_generated(name, content)
        launch(name)
        return all_scores(Results(Plan.named(name, read_config())))


def _starting_from(name: str) -> Json:
    """Return the content of a new study that has the same settings as the named one.

    That is usually just `extends: NAME`. But `extends` ignores the `set:` of config/config.yaml, so
    a study that is changed there has all its settings copied.
    """
    config = read_config()
    if not config.set.get(name):
        return {"extends": study_file(name).stem}
    content = Study.named(name, config).document.content
    return {keyword(key): value for key, value in content.items() if keyword(key) != "extends"}


def _usual_settings(content: Json) -> Json:
    """Return defaults for whichever of `network`, `train` and `methods` a study leaves out.

    They are the ones that `epidg new` would write, except that images get ResNet-18. A script
    does not store these defaults, so any change to them would train its finished runs again.
    """
    needed = [key for key in ("network", "train", "methods") if key not in content]
    usual = recipe_for(content["dataset"], RESNET18) if needed else {}
    if "train" in needed:  # Without `select_by`, the study's metric and its splits decide.
        del usual["train"]["select_by"]
    return {key: usual[key] for key in needed}


def launch(name: str, flags: Sequence[str] = ()) -> None:
    """Run `epidg run NAME FLAGS` in another process and wait. Raise an error if it fails."""
    # Plan here first, so that a mistake in the study raises an error with its own message.
    plan = Plan.named(name, read_config())
    with child_launch.started("epidg", "run", plan.name, *flags, stderr=subprocess.PIPE) as process:
        for line in process.stderr or ():  # A notebook shows only what Python itself prints.
            print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise UserError(f"{name} did not finish: see above. Its finished runs are kept.")


def _save_frame(data: pd.DataFrame) -> Path:
    """Save the table as Parquet and return its path. The same table always gets the same name."""
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(arrow_table(data), file := Path(folder, "data"))
        path = FRAMES / f"{sha256(file)[:12]}.parquet"
        if not path.exists():
            with atomic(path) as partial:
                partial.write_bytes(file.read_bytes())
    return path
