"""Where a project keeps its files, and its settings. Paths are relative to the project's root."""

import re
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.resources import Resources
from epidg.settings import Document, Names, Settings

# A wheel carries the workflow and the stock studies inside the package; a checkout, around it.
_PACKAGE = Path(__file__).resolve().parent
STOCK = _PACKAGE / "stock" if (_PACKAGE / "stock").is_dir() else _PACKAGE.parents[1]

CONFIG = Path("config/config.yaml")
DATASETS = Path("config/datasets.yaml")
PAPERS = Path("config/papers")
SCHEMA = Path("config/study.schema.json")
STUDIES = Path("config/studies")
RAW = Path("data/raw")  # the user's copies: never written to
DOWNLOADS = Path("data/downloads")
UNPACKED = Path("data/unpacked")
PREPARED = Path("data/prepared")
PRETRAINED = Path("data/pretrained")
RESULTS = Path("results")
PAGE = RESULTS / "index.html"
PAGE_TO_SEND = RESULTS / "report.html"  # the same, without links to other files
PAPER_PAGE = "paper-{}.html"  # beside them, for each paper in config/papers/
RESERVED_NAMES = ("datasets", PAGE.name, PAGE_TO_SEND.name)  # under results/, so of no study
LOGS = Path("logs")
SCRATCH = Path(".snakemake/epidg")

# Under results/. Records go in git. Weights are too large for it, and the rest is made again.
NOT_FOR_GIT = [
    "/index.html",
    "/report.html",
    "/paper-*.html",
    "/datasets/",
    "/*/.report.json",
    "/*/claims.*",
    "/*/comparisons.csv",
    "/*/figures/",
    "/*/predictions/",
    "/*/confusion.csv",
    "/*/per_class.csv",
    "/*/search.*",
    "/*/trials.csv",
    "/*/results.*",
    "/*/table*",
    "/**/*.safetensors",
    "/**/.*.partial",
]

STUDY_NAME = r"\w[\w.+-]*"


class Part(Settings):
    """The part of each study to run. What is left empty is not restricted."""

    methods: Names = []  # The labels of the columns to run, as `--method` gives them.
    targets: Names = []  # The target domains to score, as `--target` gives them.
    seeds: list[int] = []  # The seeds to run, as `--seed` gives them.


class Config(Settings):
    """`config/config.yaml`: what depends on the machine, and enters no fingerprint."""

    # The device to train on. `auto` takes the first usable one of CUDA, MPS and the CPU.
    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    # Whether the bare command runs the papers' studies, given a GPU or a cluster.
    reproduce_papers: bool = False
    # Whether the bare command starts stock studies that have no results yet.
    start_stock_studies: bool = True
    # How many jobs may share a GPU on one machine. A large network's training has one to itself.
    jobs_per_gpu: PositiveInt = 1
    data_dir: Names = []  # Data directories of DomainBed or Dassl to read benchmarks from.
    max_unpacked_gb: PositiveFloat = 100  # The most gigabytes that one archive may unpack to.
    checkpoint_minutes: NonNegativeFloat = 10  # The number of minutes between a run's checkpoints.
    # Whether a CUDA GPU uses only kernels that repeat their results, which is slower. A CPU does.
    deterministic: bool = False
    # Whether a launch and a dry run first time a few steps, to say what the work will cost.
    estimate: bool = True
    tensorboard: bool = False  # Whether runs write their curves to `logs/tensorboard` as they go.
    mlflow: str = ""  # The address of an MLflow store or server that finished runs are logged to.
    # For each study, the settings that differ from its file's, like `{mine: [train.lr=1e-3]}`.
    # Every command applies them, and then those of its own `--set`.
    set: dict[str, Names] = {}
    part: Part = Part()  # The part of each study that a launch runs. By default it runs all.
    # The studies that the targets `all` and `prepared` cover. By default, all that can run here.
    studies: Names = []
    # What jobs ask a cluster for, by rule. A study's own `resources` come first.
    resources: Resources = Resources()


def read_config(overrides: Json | None = None, from_file: bool = True) -> Config:
    """Return the settings of config/config.yaml, changed by the `--config` values in `overrides`.

    With `from_file` False, the file is ignored and the defaults are changed.
    """
    written: Json = {}
    if from_file and CONFIG.exists():
        document = Document(CONFIG)
        written = document.parse(Config, document.content).changed()
    for key, value in (overrides or {}).items():
        if key not in Config.model_fields:
            raise UserError(f"--config {key}: unknown key. {suggest(key, Config.model_fields)}")
        if key == "studies" and isinstance(value, str):
            value = [name.strip() for name in value.split(",")]
        try:
            given = getattr(Config.model_validate({key: value}), key)
        except ValueError:
            raise UserError(f"--config {key}: cannot be '{value}'. See {CONFIG}.") from None
        if key == "set":  # these are applied after the file's, and do not replace them
            earlier = written.get(key, {})
            given = earlier | {name: [*earlier.get(name, ()), *given[name]] for name in given}
        written[key] = given
    return Config.model_validate(written)


def find_root(inside: Path = Path()) -> Path | None:
    """Return the nearest folder at or above `inside` that has config/studies, or None."""
    here = inside.resolve()
    return next((folder for folder in (here, *here.parents) if (folder / STUDIES).is_dir()), None)


def study_files() -> dict[str, Path]:
    """Return the project's study files by the studies' names.

    Raise UserError outside a project, or if two files have the same name.
    """
    if not STUDIES.is_dir():
        raise UserError(
            f"There is no {STUDIES} in {Path.cwd()}. "
            "Go to a project's folder, or start one with `epidg init DIR`."
        )
    files: dict[str, Path] = {}
    for path in sorted(STUDIES.iterdir()):
        if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith((".", "~")):
            if path.stem in files:
                raise UserError(f"{files[path.stem]} and {path} name one study. Rename one.")
            files[path.stem] = path
    return files


def study_file(name: str) -> Path:
    """Return the file of the study `name`. Raise UserError if it has none, or an invalid name."""
    files = study_files()
    if name not in files:
        raise UserError(f"There is no study '{name}' in {STUDIES}. {suggest(name, files)}")
    if not re.fullmatch(STUDY_NAME, name) or name in RESERVED_NAMES:
        raise UserError(
            f"{files[name]}: rename this file. A study's name has only letters, digits and "
            "`_.+-`, and `datasets` is taken by the report."
        )
    return files[name]


def study_name(word: str) -> str:
    """Return the name of the study that `word` gives by its name or by its file's path."""
    return study_file(Path(word).stem if word.endswith((".yaml", ".yml")) else word).stem


def user_path(text: str) -> Path:
    """Turn a path from a settings file into a Path, with `~` expanded and backslashes as `/`."""
    return Path(text.replace("\\", "/")).expanduser()
