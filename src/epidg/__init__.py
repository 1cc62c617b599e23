"""A domain generalization pipeline, from raw downloads to finished tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # torch and pandas are imported when they are used, so that help is instant
    import pandas as pd

    from epidg.serving.predictor import Predictor

__version__ = "0.3.0"


def load(path: str | Path, project: str | Path | None = None) -> "Predictor":
    """Load a model's file or its export, as an `nn.Module` with `preprocess` and `classes`.

    Only an architecture of your own needs `project`, the folder that holds its code.
    """
    from epidg.serving.predictor import load

    return load(Path(path).expanduser(), Path(project) if project else None)


def trust(package: str) -> None:
    """Let `load` open scikit-learn estimators whose classes are from this package too."""
    from epidg.methods.estimator import TRUSTED

    TRUSTED.add(package)


def run(
    study: "str | dict[str, Any]",
    data: "pd.DataFrame | None" = None,
    *,
    name: str = "",
    project: str | Path = ".",
) -> "pd.DataFrame":
    """Run a study, given by its name or as a dict of its keys, and return its scores.

    `data` takes the place of the study's table. A dict, or a study with `data`, is saved in the
    project as `name`. A folder that is no project becomes one.
    """
    from epidg.workflow.from_python import run

    return run(study, data, name, Path(project))


def results(
    *studies: str,
    project: str | Path = ".",
    settings: bool = False,
    curves: bool = False,
    partial: bool = False,
    trials: bool = False,
) -> "pd.DataFrame":
    """A row for each score of the methods that have finished. By default, of every study.

    `partial` adds the methods that lack a target or a seed, whose `complete` is False. Their means
    cannot be compared with the others'. A method that was run with `--set` has rows of its own,
    under a name like `erm (train.lr=1e-3)`.

    `settings` adds a column for each setting, such as `train.lr`. With `curves`, a row is a point
    of a run's curves in place of a score: its `step`, the `curve` and its `value`.

    With `trials`, there is a row for each trial of a search and each target. It has a column for
    each searched setting, the `source_score` that the choice is made on, and whether the trial was
    `chosen`. The scores on the target play no part in that choice.
    """
    from epidg.report.listings import of_project

    return of_project(list(studies), Path(project), settings, curves, partial, trials)
