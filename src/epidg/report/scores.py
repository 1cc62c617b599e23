"""Turn the table of scores into estimates of one metric, their averages, and a table's cells.

`statistics.py` says what an estimate is. `Results.scores` says what a case is.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.core.files import Json
from epidg.data.samples import natural
from epidg.evaluation.predictions import positive_place
from epidg.plan.runs import Evaluation, Run
from epidg.records.record_types import Score
from epidg.report import statistics
from epidg.report.results import Results
from epidg.report.table import Cell

# The frame's columns that hold an estimate. Column 0 is its score.
ESTIMATE = list(range(statistics.WIDTH))
# The metrics that a confusion matrix cannot give.
NOT_FROM_COUNTS = (*metrics.OF_THE_RANKING, "calibration_error")


def estimates(results: Results, metric: str, scores: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return the table of scores with each row's estimate of a metric, or NaN if it has none.

    The column `undefined` marks a case on which the metric cannot be computed for some seed, such
    as the AUROC of a target with one class.
    """
    scores = results.scores if scores is None else scores
    grouped = "group" in results.plan.data.read_report.get("roles", {})
    values = np.stack([_estimate(score, metric, grouped) for score in scores.score])
    undefined = scores.score.map(bool) & np.isnan(values[:, 0])
    described = scores.assign(
        samples=[score.get("samples", 0) for score in scores.score],
        undefined=undefined.groupby(scores.case).transform("any"),
    )
    return described.join(pd.DataFrame(values, scores.index))


def _estimate(score: Score, metric: str, grouped: bool) -> np.ndarray:
    """Return one score's estimate of a metric. `grouped` says that the samples come in groups."""
    if (value := metrics.value(score, metric)) is None:
        return np.full(statistics.WIDTH, np.nan)
    if line := score.get("without_each_block", {}).get(metrics.stored_as(metric)):
        return statistics.estimate(value, np.array(line.split(), float))
    # A score without blocks gets a bound. We cannot tell how many groups it has, so we assume
    # one. A metric other than accuracy may depend on the rarest class alone.
    by_class = [] if metric in metrics.FROM_ACCURACY else score.get("samples_by_class", [])
    samples = min(filter(None, by_class), default=score["samples"])
    return statistics.cautious_estimate(value, 1 if grouped else samples)


def combined(frame: pd.DataFrame, by: str | None = None, how: str = "mean") -> pd.DataFrame:
    """Take the mean, min or max over the cases of each method and seed, and of each `by`.

    The targets of one seed are not independent, so they are combined before the seeds are. A seed
    that lacks a target gets NaN, because a missing hard target would raise its mean. A case on
    which the metric is undefined is left out.
    """
    keys = ["column", "seed", *filter(None, [by])]
    counted = frame[~frame.undefined | frame.groupby(keys).undefined.transform("all")]
    groups = counted.groupby(keys, sort=False)
    totals = groups.agg({"failed": "any", "undefined": "all", "oracle": "all", "samples": "sum"})
    return totals.join(getattr(groups[ESTIMATE], how)(skipna=False)).reset_index()


def across_domains(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Combine each seed's cases into one estimate: the worst for `worst_domain`, else the mean."""
    return combined(frame, how="min" if metric == "worst_domain" else "mean")


def mapped(frame: pd.DataFrame, function: Callable[[Any], Any]) -> pd.DataFrame:
    """Return a copy of the frame whose estimates are `function(estimates)`."""
    return frame.drop(columns=ESTIMATE).join(function(frame[ESTIMATE]))


def cells(frame: pd.DataFrame, by: str | list[str] = "column") -> dict[Any, Cell]:
    """Gather the seeds of each method, or of each group of `by`, into one cell of a table."""
    values, seeds = frame[ESTIMATE].to_numpy(), frame.seed.to_numpy()
    failed, undefined, oracle, samples = (
        frame[name].to_numpy() for name in ("failed", "undefined", "oracle", "samples")
    )
    return {
        key: Cell(
            {int(seeds[row]): values[row] for row in rows if not np.isnan(values[row, 0])},
            planned=len(rows),
            failed=int(failed[rows].sum()),
            undefined=bool(undefined[rows].all()),
            samples=int(samples[rows].max()),
            eligible_for_best=not oracle[rows].any(),
        )
        for key, rows in frame.groupby(by, sort=False).indices.items()
    }


def pooled(results: Results, metric: str) -> tuple[pd.DataFrame, bool]:
    """Estimate a metric on all targets' samples together, and say whether the result is exact.

    A metric that needs more than the confusion matrices, such as AUROC, is approximated by the mean
    over targets, weighted by their sizes.
    """
    frame = estimates(results, metric)
    from_counts = metric in metrics.FURTHER and metric not in NOT_FROM_COUNTS
    if from_counts and all("confusion" in score for _, score in results.scored):
        groups = frame.groupby(["column", "seed"], sort=False)
        together = groups.agg({"failed": "any", "oracle": "all", "score": _pooled_score})
        return estimates(results, metric, together.reset_index().assign(case="")), True
    weights = frame.samples.where(~frame.undefined)
    weights = weights / weights.groupby([frame.column, frame.seed]).transform("mean")
    weighted = mapped(frame, lambda values: values.mul(weights, axis=0))
    return combined(weighted), metric in metrics.FROM_ACCURACY


def _confusion(score: Score) -> pd.DataFrame:
    """Return a score's confusion matrix, with true classes as rows and predictions as columns."""
    counts = np.array([line.split() for line in score["confusion"]], int)
    return pd.DataFrame(counts, score["classes"], score["classes"])


def _pooled_score(scores: "pd.Series[Any]") -> Json:
    """Add up several targets' confusion matrices into one score. It is empty if one is missing."""
    counted = [score for score in scores if "confusion" in score]
    if not (counted and all(scores)):
        return {}
    total = pd.concat(map(_confusion, counted)).groupby(level=0, sort=False).sum()
    return _score_of(total[total.index].to_numpy(), counted[0])


def of_the_majority(results: Results, metric: str) -> pd.DataFrame:
    """Estimate the score of a model that always answers the sources' commonest class."""

    described: dict[tuple[str, int], Json] = {}

    def metadata_of(run: Run, domain: str) -> Json:
        """Return a domain's counts for this run's seed. Some datasets are drawn anew for each."""
        if (key := (domain, results.plan.data_seed(run.seed))) not in described:
            described[key] = results.records.domain(run, domain) or {}
        return described[key]

    def score_for(evaluation: Evaluation, score: Score) -> Json:
        """Return the constant answer's score on the samples that `score` was measured on."""
        run = evaluation.run
        sources = [metadata_of(run, source) for source in run.sources] if score else []
        if (
            "samples_by_class" not in score
            or not all(sources)
            or not results.study.protocol.shares_classes
        ):
            return dict(score) if score.get("samples") == 0 else {}
        counts: Counter[str] = sum((Counter(metadata["counts"]) for metadata in sources), Counter())
        commonest = sorted(counts, key=natural).index(counts.most_common(1)[0][0])
        actual = np.array(score["samples_by_class"])
        constant = _score_of(np.outer(actual, np.arange(len(actual)) == commonest), score)
        if metrics.value(score, "auroc") is not None:
            shares = actual[metrics.positives(len(counts), positive_place(score))] / actual.sum()
            constant["metrics"] |= {
                "auroc": 50,
                "average_precision": 100 * shares[shares > 0].mean(),
            }
        return constant

    finished_first = results.scores.sort_values("score", key=lambda scores: ~scores.map(bool))
    scores = finished_first.drop_duplicates(["case", "seed"])
    answers = pd.Series(map(score_for, scores.evaluation, scores.score), scores.index)
    return estimates(results, metric, scores.assign(column="majority", score=answers))


def _score_of(confusion: np.ndarray, like: Score) -> Json:
    """Make a score from a confusion matrix. Its positive class is that of the score `like`."""
    positives = metrics.positives(2 if "positive" in like else len(confusion), positive_place(like))
    actual = confusion.sum(1)
    measured = metrics.from_counts(confusion.diagonal(), actual, confusion.sum(0), positives)
    counts = {"samples": int(actual.sum()), "samples_by_class": actual.tolist()}
    return counts | {"accuracy": measured["accuracy"], "metrics": measured}
