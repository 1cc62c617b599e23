"""The quantities by which a claim can compare methods. For each of them, more is better."""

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
    """Return each method's value of the quantity that a claim compares, such as "accuracy".

    The result is `{description: {method's key: cell}}`, where the description is a few words to add
    to a comparison's name. Only routing has two: for a shared extractor and a shared classifier.
    """
    metric, routing = results.plan.metric, results.study.settings.figures.routing
    if measure == "accuracy":
        sign = metrics.merit(1, metric)
        lower = "lower " if metrics.lower_is_better(metric) else ""
        merits = scores.mapped(summary_of(results, metric), lambda values: sign * values)
        words = "" if metric == "accuracy" else f", {lower}{metric.replace('_', ' ')}"
        return {words: scores.cells(merits)}
    if measure == "flatness":
        return {", accuracy kept under noise": _cells(results, "weight_noise", _change_under_noise)}
    if measure == "atoms_used":
        return {", share of atoms used": _cells(results, "atoms", _share_of_atoms_used)}
    by_path: dict[str, dict[str, Cell]] = {f", shared {path}": {} for path in PATHS}
    if routing:
        for path in PATHS:
            for role in ("baseline", "episodic"):
                [cell] = _cells(results, "routing", _routed_accuracy(role, path)).values()
                by_path[f", shared {path}"][getattr(routing, role)] = cell
    return by_path


def caveats_of(results: Results, measure: str) -> list[str]:
    """Return the sentences that say why a win on this measure means little in this study."""
    network = results.study.network
    if measure == "routing" and (network.weights == "none" or network.frozen):
        return [
            "This comparison is easy to win. The two networks did not start from the same "
            "pretrained weights, so the baseline's modules cannot be expected to work with the "
            "other's."
        ]
    return []


def _change_under_noise(score: Json) -> float:
    """Return the change in accuracy that noise brings, averaged over its levels and draws."""
    [clean], *noisy = score["accuracies"]
    return float(fmean(map(fmean, noisy)) - clean)


def _share_of_atoms_used(score: Json) -> float:
    """Return the percentage of atoms that are ever selected, averaged over the blocks."""
    return 100 - fmean(block["never_selected"] for block in score["blocks"])


def _routed_accuracy(role: str, path: str) -> Callable[[Json], float]:
    """Return a function that reads one model's mean accuracy from a record of the routing test.

    That test pairs a model's shared extractor or classifier, as `path` says, with the other module
    of a single source's network. `role` names the model: "baseline" or "episodic".
    """
    return lambda score: fmean(route[path] for route in score["routes"] if route["model"] == role)


def _cells(results: Results, scorer: str, value_of: Callable[[Json], float]) -> dict[str, Cell]:
    """Return a cell for each method, from the number that `value_of` reads from a scorer's records.

    These records cannot show their sampling error, so we assume the largest that is possible.
    """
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
