"""Figures from the scores' counts: all targets pooled, and always answering the majority class."""

from collections import Counter, defaultdict
from statistics import fmean

import numpy as np

from epidg.core.files import Json
from epidg.data.samples import name_key
from epidg.report.results import Results
from epidg.report.table import Cell
from epidg.runs.plan import Evaluation
from epidg.runs.protocols import Heading
from epidg.training import metrics

NOT_FROM_COUNTS = ("auroc", "average_precision", "calibration_error")

Confusion = Counter[tuple[str, str]]  # samples, by their class and the predicted one


def pooled(results: Results, heading: Heading, metric: str) -> Cell:
    """Of all targets' samples together. What counts cannot give is a mean weighted by samples."""
    by_seed: dict[int, list[Json | None]] = defaultdict(list)
    for shown, outcome in results.shown:
        if shown is heading:
            by_seed[outcome.evaluation.run.seed].append(outcome.score)
    cell = Cell(planned=len(by_seed), rival=not heading.oracle)
    for seed, scores in by_seed.items():
        if not all(finished := [score or {} for score in scores]):
            continue
        if is_exact(metric, finished):
            total: Confusion = sum(map(_confusion, finished), Counter())
            value = _from_confusion(total, metric, finished[0]["classes"])
        else:
            pairs = [(metrics.value(score, metric), score["samples"]) for score in finished]
            known = {n: (v, samples) for n, (v, samples) in enumerate(pairs) if v is not None}
            value = fmean(*zip(*known.values(), strict=True)) if known else None
        if value is None:
            cell.undefined.add(seed)
        else:
            cell.by_seed[seed] = value
    return cell


def is_exact(metric: str, scores: list[Json]) -> bool:
    """Whether it is pooled from confusion matrices. Accuracy's weighted mean is exact too."""
    counted = metric not in (*NOT_FROM_COUNTS, *metrics.FROM_ACCURACY)
    return counted and all("confusion" in score for score in scores)


def of_majority(results: Results, evaluation: Evaluation, score: Json, metric: str) -> float | None:
    """What the run's sources' commonest class scores on these samples, if that is known."""
    sources = [results.domains.get(source) for source in evaluation.run.sources]
    if "samples_by_class" not in score or not all(sources):
        return None
    counts: Counter[str] = sum((Counter(about["counts"]) for about in sources if about), Counter())
    commonest, classes = counts.most_common(1)[0][0], score["classes"]
    answer = next((c for c in classes if commonest in (name_key(c, True), name_key(c))), commonest)
    actual = dict(zip(classes, score["samples_by_class"], strict=True))
    if metric in ("auroc", "average_precision"):
        if metrics.value(score, metric) is None:
            return None
        shares = (actual[classes[n]] / score["samples"] for n in metrics.positives(len(counts)))
        return 50.0 if metric == "auroc" else 100 * fmean(share for share in shares if share)
    said = Counter({(label, answer): number for label, number in actual.items()})
    return _from_confusion(said, metric, classes)


def _confusion(score: Json) -> Confusion:
    rows = zip(score["classes"], score["confusion"], strict=True)
    return Counter(
        {
            (label, said): int(number)
            for label, line in rows
            for said, number in zip(score["classes"], line.split(), strict=True)
        }
    )


def _from_confusion(confusion: Confusion, metric: str, first: list[str]) -> float | None:
    """`first` are classes in the model's order, which says which is the positive one."""
    places = {
        c: n for n, c in enumerate(dict.fromkeys([*first, *(c for p in confusion for c in p)]))
    }
    hits, actual, said = np.zeros((3, len(places)), int)
    for (label, answer), number in confusion.items():
        actual[places[label]] += number
        said[places[answer]] += number
        hits[places[label]] += number if label == answer else 0
    if metric in metrics.FROM_ACCURACY:
        return float(100 * hits.sum() / actual.sum())
    found = {
        **metrics.from_counts(hits, actual, said),
        **metrics.detection(hits, actual, said, len(places)),
    }
    return found.get(metric)
