"""The quantities by which a claim can compare methods. For each of them, more is better."""

from collections.abc import Callable
from statistics import fmean

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.core.files import Json
from epidg.evaluation.routing import PATHS
from epidg.plan.runs import Evaluation
from epidg.report import scores, statistics
from epidg.report.results import Results
from epidg.report.table import Cell
from epidg.report.tables.rows import summary_of

# A model that is no better than guessing counts as this many points ahead, so that we can divide.
LEAST_LEAD = 1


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
        return {" in the lead over guessing kept under noise": _kept_under_noise(results)}
    if measure == "atoms_used":
        return {", share of atoms used": _atoms_used(results)}
    by_path: dict[str, dict[str, Cell]] = {f" with the shared {path}": {} for path in PATHS}
    if routing:
        for path in PATHS:
            for role in ("baseline", "episodic"):
                cell = _routed_accuracy(results, role, path)
                by_path[f" with the shared {path}"][getattr(routing, role)] = cell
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


def _kept_under_noise(results: Results) -> dict[str, Cell]:
    """Return the percentage of its lead over guessing that each method keeps under weight noise.

    The plain loss of accuracy would not do. Strong noise reduces every model to guessing, so the
    more accurate model would lose more, and seem less flat.
    """
    usual_scores = {(e.run.id, e.target): score for e, score in results.scored}

    def estimate_of(evaluation: Evaluation, score: Json) -> np.ndarray:
        """Estimate the share that one model keeps, averaged over the noise's levels and draws."""
        usual = usual_scores.get((evaluation.run.id, evaluation.target))
        chance = 100 / len(usual["classes"]) if usual else np.nan
        [without_noise], *with_noise = score["accuracies"]
        clean = _estimate(without_noise, score, "clean")
        noisy = _estimate(fmean(map(fmean, with_noise)), score, "noisy")
        clean[1] = clean[0]  # two bounds on the error would cancel in the ratio
        lead = np.maximum(clean - chance, LEAST_LEAD)
        return np.asarray(100 * (noisy - chance) / lead)

    return _cells(results, "weight_noise", estimate_of)


def _atoms_used(results: Results) -> dict[str, Cell]:
    """Return the percentage of atoms that each method ever selects, averaged over the blocks."""

    def estimate_of(evaluation: Evaluation, score: Json) -> np.ndarray:
        """Estimate the percentage for one model."""
        never_selected = fmean(block["never_selected"] for block in score["blocks"])
        return _with_largest_error(100 - never_selected, score["samples"])

    return _cells(results, "atoms", estimate_of)


def _routed_accuracy(results: Results, role: str, path: str) -> Cell:
    """Return one model's accuracy in the routing test, averaged over the pairs of sources.

    That test pairs a model's shared extractor or classifier, as `path` says, with the other module
    of a single source's network. `role` names the model: "baseline" or "episodic".
    """

    def estimate_of(evaluation: Evaluation, score: Json) -> np.ndarray:
        """Estimate the accuracy for one split and seed."""
        accuracy = fmean(route[path] for route in score["routes"] if route["model"] == role)
        return _estimate(accuracy, score, f"{role} {path}")

    [cell] = _cells(results, "routing", estimate_of).values()
    return cell


def _estimate(percentage: float, score: Json, name: str) -> np.ndarray:
    """Return a percentage with its sampling error, from the record's jackknife of this name.

    If the record has no such jackknife, we assume the largest error that its samples allow.
    """
    if line := score["without_each_block"].get(name):
        return statistics.estimate(percentage, np.array(line.split(), float))
    return _with_largest_error(percentage, score["samples"])


def _with_largest_error(percentage: float, samples: int) -> np.ndarray:
    """Return a percentage with the largest sampling error possible, which is that of 50%."""
    return np.asarray(statistics.cautious_estimate(50, samples) - 50 + percentage)


def _cells(
    results: Results, scorer: str, estimate_of: Callable[[Evaluation, Json], np.ndarray]
) -> dict[str, Cell]:
    """Return a cell for each method, from what `estimate_of` makes of each record of a scorer."""
    rows = []
    for evaluation, score in results.planned(scorer):
        estimate, samples = np.full(statistics.WIDTH, np.nan), 0
        if score:
            # A record that counts no samples is about the sources' validation data.
            sources = results.runs[evaluation.run.id]["data"].values()
            samples = score.setdefault("samples", sum(source["validation"] for source in sources))
            estimate = estimate_of(evaluation, score)
        rows.append([evaluation.spec.label, evaluation.run.seed, samples, *estimate])
    frame = pd.DataFrame(rows, columns=["column", "seed", "samples", *scores.ESTIMATE])
    frame = frame.assign(failed=False, undefined=False, oracle=False)
    return scores.cells(scores.combined(frame)) if rows else {}
