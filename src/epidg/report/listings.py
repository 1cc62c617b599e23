"""The scores as users get them: `epidg.results()`, and the CSV files beside a study's table."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import pandas as pd

from epidg import metrics
from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.errors import UserError
from epidg.metrics.own_metrics import short_name
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation
from epidg.project import RESULTS, Config, find_root, read_config, study_files
from epidg.records.choices import key_of
from epidg.records.record_types import RunRecord, Score, curve_points, flat_settings
from epidg.report.results import Results
from epidg.study import variants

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
    "complete": "bool",
}
_OF_A_TRIAL = {"chosen": "bool", "source_score": "float64"}
_OF_A_RUN = ["study", "method", "sources", "seed", "run"]


def all_scores(results: Results) -> pd.DataFrame:
    """Return a DataFrame with a row for each finished score, by method, split, target and seed.

    It has the scores that the study's tables use, so not those of a search's losing trials.
    """
    scores = results.scores
    unfinished = set(scores.column[~scores.score.map(bool)])
    cells = scores[["column", "evaluation", "score", "oracle"]].to_numpy()
    rows = [
        _row(results, evaluation, score, oracle) | {"complete": column not in unfinished}
        for column, evaluation, score, oracle in cells
        if "accuracy" in score
    ]
    columns = _columns_of(results)
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def all_trials(results: Results) -> pd.DataFrame:
    """Return a row for each finished trial of a search and each target, with its settings."""
    scores = results.scores
    unfinished = {
        evaluation.spec.label for evaluation in scores.evaluation[~scores.score.map(bool)]
    }
    rows = []
    for evaluation, score in results.scored:
        if not (search := evaluation.spec.search):
            continue
        choice, trial = results.choices[key_of(evaluation)], evaluation.trial
        row = _row(results, evaluation, score, oracle=False)
        row["complete"] = evaluation.spec.label not in unfinished
        row["chosen"] = choice.ranking[:1] == [trial]
        row["source_score"] = choice.scores.get(trial)
        for key in search.space:
            row[f"settings.{key}" if key in row else key] = evaluation.run.spec.value(key)
        rows.append(row)
    columns = _columns_of(results) | _OF_A_TRIAL
    names = dict.fromkeys([*columns, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(names)).astype(columns)


def _columns_of(results: Results) -> dict[str, str]:
    """Return the type of each column of a study's scores, including its own metrics."""
    return COLUMNS | dict.fromkeys(map(short_name, results.plan.own_metrics), "float64")


def _row(results: Results, evaluation: Evaluation, score: Score, oracle: bool) -> Json:
    """Return one score's row of `results.csv`. `oracle` says that the target chose its trial."""
    run, record = evaluation.run, results.runs[evaluation.run.id]
    predictions = results.records.predictions(evaluation)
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
        **{short_name(name): metrics.value(score, name) for name in results.plan.own_metrics},
        "trial": evaluation.trial,
        "left_out": score["left_out"],
        "model": results.model_of(run) or None,
        "predictions": str(predictions) if predictions.exists() else None,
    }


def per_class(results: Results) -> pd.DataFrame:
    """Return the accuracy on each class, for each method, target and seed."""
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
    names: list[str],
    inside: Path,
    settings: bool = False,
    curves: bool = False,
    partial: bool = False,
    trials: bool = False,
) -> pd.DataFrame:
    """Return the scores of the named studies, or of all, in the project that holds `inside`.

    This is `epidg.results()`, which describes the options. It reads the records and not the CSV
    files, so it is never out of date.
    """
    if not (root := find_root(inside)):
        raise UserError(f"{inside.resolve()} is in no epidg project. Pass `project=FOLDER`.")
    columns, list_rows = (COLUMNS | _OF_A_TRIAL, all_trials) if trials else (COLUMNS, all_scores)
    frames = [pd.DataFrame(columns=list(columns)).astype(columns)]
    records: dict[tuple[str, str], RunRecord] = {}  # by study and run
    with chdir(root):
        started = [name for name in study_files() if (RESULTS / name / "records").exists()]
        for name in dict.fromkeys(names or started):
            for results, rows in _with_variants(name, read_config(), list_rows):
                frames.append(rows)
                records |= {(name, run): record for run, record in results.runs.items()}
    frame = pd.concat(frames, ignore_index=True)
    if not partial:
        frame = _complete_methods(frame)
    if curves:
        runs = frame[[*_OF_A_RUN, "complete"]].drop_duplicates().to_numpy()
        points = [
            (*run, *point, complete)
            for *run, complete in runs
            for point in curve_points(records[run[0], run[-1]])
        ]
        frame = pd.DataFrame(points, columns=[*_OF_A_RUN, "step", "curve", "value", "complete"])
    if not settings:
        return frame
    of_rows = (records[study, run] for study, run in frame[["study", "run"]].to_numpy())
    all_settings = pd.DataFrame(map(flat_settings, of_rows))
    searched = frame.columns.intersection(all_settings.columns)
    return frame.drop(columns=searched).join(all_settings)


def _with_variants(
    name: str, config: Config, list_rows: Callable[[Results], pd.DataFrame]
) -> Iterator[tuple[Results, pd.DataFrame]]:
    """Yield a study's results with their `list_rows`, and then those of each run with `--set`.

    Of a run with `--set`, only the methods that it changed are listed. They are renamed, as in `erm
    (train.lr=1e-3)`, so that no mean by method mixes two settings.
    """
    results = Results(Plan.named(name, config))
    yield results, list_rows(results)
    usual, configured = _planned_by_label(results.plan), config.set.get(name, [])
    for file in variants.files_of(name):
        try:
            changed = Results(Plan.of(variants.read(name, file), config))
        except UserError as error:
            warnings.warn(f"Skipped {file}, which no longer fits the study: {error}", stacklevel=4)
            continue
        planned, rows = _planned_by_label(changed.plan), list_rows(changed)
        differing = [label for label in planned if planned[label] != usual.get(label)]
        rows = rows[rows.method.isin([*differing, *(f"{label}/oracle" for label in differing)])]
        changes = variants.changes_of(file)
        shown = [change for change in changes if change not in configured] or changes
        yield changed, rows.assign(method=rows.method + f" ({', '.join(shown)})")


def _planned_by_label(plan: Plan) -> dict[str, set[tuple[str, str]]]:
    """Return the scores that are planned for each method's label, as (run id, score name) pairs.

    Comparing these for two plans shows which methods a `--set` has changed.
    """
    planned = defaultdict(set)
    for evaluation in plan.evaluations:
        planned[evaluation.spec.label].add((evaluation.run.id, evaluation.name))
    return planned


def _complete_methods(frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the methods that lack a score: a mean over their easy targets would mislead."""
    unfinished = frame[~frame.complete]
    if len(unfinished):
        names = (unfinished.method + " of " + unfinished.study).unique()
        warnings.warn(
            f"These methods are left out, because some of their runs have not finished: "
            f"{join_truncated(names)}. Pass `partial=True` to get their scores so far.",
            stacklevel=4,
        )
    return frame[frame.complete].reset_index(drop=True)
