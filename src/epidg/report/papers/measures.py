"""What a claim can be about, as a cell for each column. More is better."""

from collections.abc import Callable
from statistics import fmean

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.core.files import Json
from epidg.evaluation.routing import PATHS
from epidg.report import scores, statistics
from epidg.report.results import Results
from epidg.report.table import Cell
from epidg.report.tables.rows import summary_of


def measures(results: Results, measure: str) -> dict[str, dict[str, Cell]]:
    """Return each aspect of a measure, by the words that name it."""
    metric, routing = results.plan.metric, results.study.settings.figures.routing
    if measure == "accuracy":
        sign, lower = metrics.merit(1, metric), "lower " * metrics.lower_is_better(metric)
        merits = scores.mapped(summary_of(results, metric), lambda values: sign * values)
        words = "" if metric == "accuracy" else f", {lower}{metric.replace('_', ' ')}"
        return {words: scores.cells(merits)}
    if measure == "flatness":
        return {", accuracy kept under noise": _cells(results, "weight_noise", _kept)}
    if measure == "atoms_used":
        return {", share of atoms used": _cells(results, "atoms", _used)}
    found: dict[str, dict[str, Cell]] = {f", shared {path}": {} for path in PATHS}
    for path in PATHS:
        for role in ("baseline", "episodic") if routing else ():
            [cell] = _cells(results, "routing", _routed(role, path)).values()
            found[f", shared {path}"][getattr(routing, role)] = cell
    return found


def _kept(score: Json) -> float:
    """Return the change in accuracy that noise brings, averaged over its levels and draws."""
    [clean], *noisy = score["accuracies"]
    return float(fmean(map(fmean, noisy)) - clean)


def _used(score: Json) -> float:
    return 100 - fmean(block["never_selected"] for block in score["blocks"])


def _routed(role: str, path: str) -> Callable[[Json], float]:
    return lambda score: fmean(route[path] for route in score["routes"] if route["model"] == role)


def _cells(results: Results, scorer: str, value_of: Callable[[Json], float]) -> dict[str, Cell]:
    """A figure's score has no blocks, so it gets the widest bound that its samples allow."""
    rows = []
    for evaluation, score in results.planned(scorer):
        estimate, samples = np.full(statistics.WIDTH, np.nan), 0
        if score:
            sources = results.runs[evaluation.run.id]["data"].values()
            samples = score.get("samples", sum(source["validation"] for source in sources))
            estimate = statistics.cautious_estimate(50, samples) - 50 + value_of(score)
        rows.append([evaluation.spec.label, evaluation.run.seed, samples, *estimate])
    frame = pd.DataFrame(rows, columns=["column", "seed", "samples", *scores.ESTIMATE])
    frame = frame.assign(failed=False, undefined=False, oracle=False)
    return scores.cells(scores.combined(frame)) if rows else {}
