"""`epidg init`: a project with the checkout's layout, which runs the installed package's rules."""

from pathlib import Path

from epidg.errors import UserError
from epidg.project import CONFIG, DATASETS, RAW, STOCK, STUDIES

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
_GITIGNORE = """\
/.snakemake/
/logs/
/data/downloads/
/data/prepared/
/data/pretrained/
/data/raw/
/data/unpacked/
# Records go in git. Weights are too large for it, and the rest is made from the records.
/results/index.html
/results/datasets/
/results/*/.report.json
/results/*/claims.*
/results/*/figures/
/results/*/results.*
/results/*/table*
/results/**/*.safetensors
"""


def create(directory: Path) -> None:
    copied = [
        path
        for folder in (STUDIES, "profiles")
        for path in sorted((STOCK / folder).rglob("*"))
        if path.is_file()
    ]
    files = {path.relative_to(STOCK): path.read_text() for path in [*copied, STOCK / "dvc.yaml"]}
    config = (
        (STOCK / CONFIG).read_text().replace("reproduce_papers: true", "reproduce_papers: false")
    )
    files |= {
        Path("Snakefile"): _SNAKEFILE,
        Path(".gitignore"): _GITIGNORE,
        CONFIG: config,
        DATASETS: _DATASETS,
    }
    snakefile = directory / "Snakefile"
    if snakefile.is_file() and "epidg" not in snakefile.read_text(errors="replace"):
        raise UserError(f"{snakefile} belongs to another workflow. Choose another folder.")
    kept = [name for name in files if (directory / name).exists()]
    try:
        (directory / RAW).mkdir(parents=True, exist_ok=True)
        for name in files.keys() - kept:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(files[name])
    except OSError as error:
        raise UserError(f"{directory}: {error.strerror}. Choose another folder.") from None
    if kept:
        print(f"Added {len(files) - len(kept)} files, and kept the {len(kept)} that were there.")
    print(f"{directory} is ready. In it, try: epidg run rotated_mnist")
