"""What a claim can be about, as one number for each column and seed. More is better."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from epidg.evaluation.routing import PATHS
from epidg.report.results import Results
from epidg.report.rows import cells_of
from epidg.report.table import average
from epidg.training import metrics

BySeed = dict[str, dict[int, float]]  # by column, then by seed
Values = list[tuple[str, int, float | None]]  # a column, a seed, and its value if it has run


def measures(results: Results, measure: str) -> Iterator[tuple[str, BySeed]]:
    """Each aspect of the measure, with the words that name it."""
    if measure == "accuracy":
        metric = results.study.settings.metric
        means: BySeed = defaultdict(dict)
        for key, row in cells_of(results).items():
            cell = average(list(row.values()), partial(metrics.across_domains, metric=metric))
            means[key] = {seed: metrics.merit(v, metric) for seed, v in cell.by_seed.items()}
        lower = "lower " if metrics.lower_is_better(metric) else ""
        yield "" if metric == "accuracy" else f", {lower}{metric.replace('_', ' ')}", means
    elif measure == "flatness":
        yield ", accuracy kept under noise", _by_seed(_flatness(results))
    elif measure == "atoms_used":
        yield ", share of atoms used", _by_seed(_atoms_used(results))
    else:
        for path in PATHS:
            yield f", shared {path}", _by_seed(_routing(results, path))


def _flatness(results: Results) -> Values:
    """The change in accuracy that noise brings, averaged over its levels and draws."""
    values: Values = []
    for evaluation, score in results.planned("weight_noise"):
        change = None
        if score:
            [clean], *noisy = score["accuracies"]
            change = fmean(map(fmean, noisy)) - clean
        values.append((evaluation.spec.label, evaluation.run.seed, change))
    return values


def _atoms_used(results: Results) -> Values:
    return [
        (e.spec.label, e.run.seed, 100 - fmean(b["never_selected"] for b in score["blocks"]))
        if score
        else (e.spec.label, e.run.seed, None)
        for e, score in results.planned("atoms")
    ]


def _routing(results: Results, path: str) -> Values:
    values: Values = []
    for evaluation, score in results.planned("routing"):
        for role in ("baseline", "episodic"):
            routes = [r[path] for r in score["routes"] if r["model"] == role] if score else []
            label = getattr(results.study.settings.figures.routing, role)
            values.append((label, evaluation.run.seed, fmean(routes) if routes else None))
    return values


def _by_seed(values: Values) -> BySeed:
    """A seed with any value missing is left out."""
    grouped: dict[tuple[str, int], list[float | None]] = defaultdict(list)
    for label, seed, value in values:
        grouped[label, seed].append(value)
    means: BySeed = defaultdict(dict)
    for (label, seed), group in grouped.items():
        if None not in group:
            means[label][seed] = fmean(value or 0 for value in group)
    return means
