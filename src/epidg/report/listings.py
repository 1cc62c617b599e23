"""The scores as users get them: `epidg.results()`, and the CSV files beside a study's table."""

from contextlib import chdir
from pathlib import Path

import pandas as pd

from epidg.core.files import Json
from epidg.errors import UserError
from epidg.project import RESULTS, find_root, read_config, study_files
from epidg.report.results import Results
from epidg.runs.plan import Evaluation, Plan
from epidg.runs.record_types import Score, curve_points, flat_settings
from epidg.training import metrics
from epidg.training.own_metrics import short_name

_ADDED_LATER = (*metrics.OF_THE_POSITIVE, *metrics.OF_AGREEMENT)
# New columns come last, so that none moves.
COLUMNS = {
    **dict.fromkeys(["study", "method", "sources", "target"], "str"),
    "seed": "int64",
    "scorer": "str",
    "accuracy": "float64",
    **dict.fromkeys(["run", "algorithm"], "str"),
    **dict.fromkeys(["samples", "selected_step"], "int64"),
    "validation_accuracy": "float64",
    **dict.fromkeys(["device", "precision"], "str"),
    "train_seconds": "float64",
    **{name: "float64" for name in metrics.FURTHER if name not in _ADDED_LATER},
    "trial": "int64",
    **dict.fromkeys(["model", "predictions"], "str"),
    **dict.fromkeys(metrics.OF_THE_POSITIVE, "float64"),
    "left_out": "int64",
    **dict.fromkeys(metrics.OF_AGREEMENT, "float64"),
}
_OF_A_RUN = ["study", "method", "sources", "seed", "run"]


def all_scores(results: Results) -> pd.DataFrame:
    """Return a row for each finished score that stands in the tables."""
    scores = results.scores
    rows = [
        _row(results, evaluation, score, oracle)
        for evaluation, score, oracle in scores[["evaluation", "score", "oracle"]].to_numpy()
        if "accuracy" in score
    ]
    columns = COLUMNS | dict.fromkeys(map(short_name, results.plan.own_metrics), "float64")
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _row(results: Results, evaluation: Evaluation, score: Score, oracle: bool) -> Json:
    run, record = evaluation.run, results.runs[evaluation.run.id]
    return {
        "study": results.plan.name,
        "method": evaluation.spec.label + ("/oracle" if oracle else ""),
        "sources": "+".join(run.sources),
        "target": evaluation.target,
        "seed": run.seed,
        "scorer": evaluation.scorer,
        "run": run.id,
        "algorithm": evaluation.spec.method,
        "samples": score["samples"],
        "selected_step": record["selected"]["step"],
        "validation_accuracy": record["selected"]["accuracy"],
        "device": record["device"],
        "precision": record["precision"],
        "train_seconds": record["seconds"],
        **{metric: metrics.value(score, metric) for metric in ("accuracy", *metrics.FURTHER)},
        **{short_name(own): metrics.value(score, own) for own in results.plan.own_metrics},
        "trial": evaluation.trial,
        "left_out": score["left_out"],
        "model": str(results.records.weights(run)),
        "predictions": str(results.records.predictions(evaluation)),
    }


def per_class(results: Results) -> pd.DataFrame:
    scores = results.scores[["column", "sources", "target", "seed", "score"]].to_numpy()
    rows = [
        (*keys, name, 100 * score["right_by_class"][place] / samples, samples)
        for *keys, score in scores
        for place, name in enumerate(score.get("classes", ()))
        if (samples := score["samples_by_class"][place])
    ]
    columns = ["method", "sources", "target", "seed", "class", "accuracy", "samples"]
    return pd.DataFrame(rows, columns=columns)


def confusion(results: Results) -> pd.DataFrame:
    """Count the samples by class and prediction, summed over the seeds."""
    rows = []
    for column, target, score in results.scores[["column", "target", "score"]].to_numpy():
        for label, line in zip(score.get("classes", ()), score.get("confusion", ()), strict=False):
            counts = zip(score["classes"], map(int, line.split()), strict=True)
            rows += [(column, target, label, predicted, n) for predicted, n in counts if n]
    keys = ["method", "target", "label", "prediction"]
    frame = pd.DataFrame(rows, columns=[*keys, "count"])
    return frame.groupby(keys, sort=False, as_index=False).sum()


def of_project(
    names: list[str], inside: Path, settings: bool = False, curves: bool = False
) -> pd.DataFrame:
    """Read the scores from the records, so that they are never out of date."""
    if not (root := find_root(inside)):
        raise UserError(f"{inside.resolve()} is in no epidg project. Pass `project=FOLDER`.")
    with chdir(root):
        names = names or [name for name in study_files() if (RESULTS / name / "records").exists()]
        studies = {name: Results(Plan.named(name, read_config())) for name in names}
    nothing = pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    found = pd.concat([nothing, *map(all_scores, studies.values())], ignore_index=True)
    if curves:
        runs = found[_OF_A_RUN].drop_duplicates().to_numpy()
        points = [
            (*run, *point) for run in runs for point in curve_points(studies[run[0]].runs[run[-1]])
        ]
        found = pd.DataFrame(points, columns=[*_OF_A_RUN, "step", "curve", "value"])
    if not settings:
        return found
    records = (studies[study].runs[run] for study, run in found[["study", "run"]].to_numpy())
    return found.join(pd.DataFrame(map(flat_settings, records)))
