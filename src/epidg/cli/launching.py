"""`epidg.run`: write a study's file, launch it and wait."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from epidg.cli import init, new
from epidg.core.files import Json, atomic, fingerprint, sha256, write_text
from epidg.data.readers.parsing.formats import arrow_table
from epidg.errors import UserError
from epidg.plan import gitignore
from epidg.plan.plan import Plan
from epidg.project import STUDIES, find_root, read_config, study_file, study_files
from epidg.report.listings import all_scores
from epidg.report.results import Results
from epidg.settings import keyword
from epidg.study.study import Study

FRAMES = Path("data/frames")
_MARK = "# Written by epidg, which may write it again. To keep your edits, remove this line.\n"


def run(study: str | Json, data: pd.DataFrame | None, name: str, project: Path) -> pd.DataFrame:
    if not (root := find_root(project)):
        init.create(root := project.resolve(), only_to_run=True)
    with chdir(root):
        gitignore.update()
        if isinstance(study, str) and data is None:
            name = study_file(study).stem
        else:
            content = _starting_from(study) if isinstance(study, str) else dict(study)
            if data is not None:
                if isinstance(given := content.get("dataset", {}), str):
                    raise UserError(f"The study has `dataset: {given}` and `data` too. Remove one.")
                content["dataset"] = given | {"path": _saved(data).as_posix()}
            is_new = not (isinstance(study, str) or "extends" in content)
            if is_new and isinstance(content.get("dataset"), dict):
                content |= _usual_settings(content)
            name = name or f"python_{fingerprint(new.as_yaml(content))}"
            write_generated(name, content)
        launch(name)
        return all_scores(Results(Plan.named(name, read_config())))


def _starting_from(name: str) -> Json:
    """Return the keys of a study that is like the named one. `extends` reads only its file."""
    config = read_config()
    if not config.set.get(name):
        return {"extends": study_file(name).stem}
    content = Study.named(name, config).document.content
    return {keyword(key): value for key, value in content.items() if keyword(key) != "extends"}


def _usual_settings(content: Json) -> Json:
    """Return what `epidg new` would write for the network, training and methods that it lacks."""
    needed = [key for key in ("network", "train", "methods") if key not in content]
    usual = new.recipe_for(content["dataset"]) if needed else {}
    if "train" in needed:  # left out, it follows the study's metric and each split
        del usual["train"]["select_by"]
    return {key: usual[key] for key in needed}


def write_generated(name: str, content: Json) -> None:
    file = study_files().get(name, STUDIES / f"{name}.yaml")
    if file.parent != STUDIES or (
        file.exists() and not file.read_bytes().startswith(_MARK.encode())
    ):
        raise UserError(f"{file} is not epidg's to write. Choose another name, or move it away.")
    write_text(file, _MARK + new.as_yaml(content))


def launch(name: str, flags: Sequence[str] = ()) -> None:
    plan = Plan.named(name, read_config())  # so that a mistake is raised here, with its message
    command = [sys.executable, "-m", "epidg", "run", plan.name, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or ():  # a notebook shows only what Python itself prints
            print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        raise UserError(f"{name} did not finish: see above. Its finished runs are kept.")


def _saved(data: pd.DataFrame) -> Path:
    """Named by its content, so that the same data is the same study."""
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(arrow_table(data), file := Path(folder, "data"))
        path = FRAMES / f"{sha256(file)[:12]}.parquet"
        if not path.exists():
            with atomic(path) as partial:
                partial.write_bytes(file.read_bytes())
    return path
