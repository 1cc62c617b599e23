"""Create a project for `epidg init`. It has the checkout's layout, and uses the installed rules."""

import shutil
import subprocess
from pathlib import Path

from epidg.core.files import sha256
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER
from epidg.errors import UserError
from epidg.plan import gitignore
from epidg.project import CONFIG, DATASETS, RAW, SCHEMA, STOCK, STUDIES

_SNAKEFILE = """\
# The rules come from the installed epidg, so an upgrade reaches this project.
from epidg.project import STOCK

workflow.include(STOCK / "Snakefile", overwrite_default_target=True)
"""
_DATASETS = """\
# The benchmarks come with epidg. An entry here adds a dataset, or replaces keys of a stock one:
#
# vlcs_images:
#   skip_unreadable: true
"""
_FOR_DVC = (
    "dvc.yaml",
    "dvc.lock",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
)
# The SHA-256 of an earlier release's dvc.yaml, which tracked no models. We replace that file.
_EARLIER_DVC_YAML = "df7d15cd7be95853baad5fe702ea945ce67e5a5fcce22f17344fb23b8d6dcd69"


def create(directory: Path, only_to_run: bool = False) -> None:
    """Create a project in `directory`, and keep any files that are already there.

    With `only_to_run`, write only what a launch needs: no stock studies, git repository or DVC
    files.
    """
    copied = [
        path
        for folder in (STUDIES, "profiles")
        for path in sorted((STOCK / folder).rglob("*"))
        if path.is_file()
    ]
    copied += [STOCK / name for name in (*_FOR_DVC, SCHEMA, ".vscode/settings.json")]
    files = {path.relative_to(STOCK): path.read_text() for path in copied}
    config = (
        (STOCK / CONFIG).read_text().replace("reproduce_papers: true", "reproduce_papers: false")
    )
    files |= {
        Path("Snakefile"): _SNAKEFILE,
        CONFIG: config,
        DATASETS: _DATASETS,
    }
    if only_to_run:
        needed = (Path("Snakefile"), Path("profiles/default/config.yaml"))
        files = {name: files[name] for name in needed}
    snakefile = directory / "Snakefile"
    if snakefile.is_file() and "epidg" not in snakefile.read_text(errors="replace"):
        raise UserError(f"{snakefile} belongs to another workflow. Choose another folder.")
    kept = [name for name in files if (directory / name).exists()]
    if Path("dvc.yaml") in kept and sha256(directory / "dvc.yaml") == _EARLIER_DVC_YAML:
        kept.remove(Path("dvc.yaml"))
    folders = [STUDIES] if only_to_run else [RAW, Path(METHODS_FOLDER), Path(NETWORKS_FOLDER)]
    try:
        for folder in folders:
            (directory / folder).mkdir(parents=True, exist_ok=True)
        for name in files.keys() - kept:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(files[name])
        gitignore.update(directory)
    except OSError as error:
        raise UserError(f"{directory}: {error.strerror}. Choose another folder.") from None
    if only_to_run:
        return
    _start_git(directory)
    if kept:
        print(f"Added {len(files) - len(kept)} files, and kept the {len(kept)} that were there.")
    print(f"{directory} is ready. In it, try `epidg new NAME PATH` or `epidg run rotated_mnist`.")


def _start_git(directory: Path) -> None:
    """Run `git init`, which DVC needs, unless the folder is already inside a repository."""
    if not shutil.which("git"):
        print("git is not installed. To share models with DVC, install it and run `git init`.")
    elif subprocess.run(["git", "rev-parse"], cwd=directory, capture_output=True).returncode:
        subprocess.run(["git", "init"], cwd=directory, capture_output=True)
