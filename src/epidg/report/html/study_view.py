"""What the page says of one study beside its tables: the answer, the gaps and the mistakes."""

from collections import Counter

from epidg.core.files import Json
from epidg.records.record_types import Score
from epidg.report import searches, sentences
from epidg.report.answer import Answer
from epidg.report.tables import gaps

MOST_LISTED = 3  # confusions, or hard classes, of one method


def study_view(answer: Answer) -> Json:
    """Return the texts that `study.html` shows. They name classes and domains, and no sample."""
    return {
        "summary": sentences.summary(answer),
        "reasons": sentences.reasons(answer),
        "failures": gaps.failures(answer.results),
        "search": searches.summary(answer.results),
        "mistakes": _mistakes_by_method(answer),
        "folder": answer.results.plan.folder,
    }


def _mistakes_by_method(answer: Answer) -> dict[str, dict[str, list[str]]]:
    """List the confusions and the hardest classes of each method that makes mistakes."""
    rows, shares_classes = answer.results.scores, answer.results.study.protocol.shares_classes
    by_method = {}
    for method in answer.ranked:
        of_method = rows[rows.column == method.key][["target", "score"]].to_numpy()
        scores = [(target, score) for target, score in of_method if "classes" in score]
        hardest = _hardest_classes(scores)
        if hardest and not method.spec.kind.ignores_inputs:
            confusions = _confusions([score for _, score in scores]) if shares_classes else []
            by_method[method.title] = {"confusions": confusions, "hardest": hardest}
    return by_method


def _confusions(scores: list[Score]) -> list[str]:
    """Name the pairs of classes that are confused most often, totalled over these scores."""
    wrong: Counter[tuple[str, str]] = Counter()
    samples: Counter[str] = Counter()
    for score in scores:
        for label, line in zip(score["classes"], score.get("confusion", ()), strict=False):
            for prediction, count in zip(score["classes"], map(int, line.split()), strict=True):
                samples[label] += count
                if count and prediction != label:
                    wrong[label, prediction] += count
    return [
        f"'{label}' taken for '{prediction}' ({count:,} of {samples[label]:,} times)"
        for (label, prediction), count in wrong.most_common(MOST_LISTED)
    ]


def _hardest_classes(scores: list[tuple[str, Score]]) -> list[str]:
    """From pairs of a target and a score, name the classes that are wrong most often, and where."""
    wrong: Counter[tuple[str, str]] = Counter()
    samples: Counter[tuple[str, str]] = Counter()
    for target, score in scores:
        counts = score["classes"], score["right_by_class"], score["samples_by_class"]
        for name, right, total in zip(*counts, strict=True):
            wrong[name, target] += total - right
            samples[name, target] += total
    shares = Counter({key: count / samples[key] for key, count in wrong.items() if count})
    return [
        f"'{name}' in {target} (wrong {wrong[name, target]:,} of {samples[name, target]:,} times)"
        for (name, target), _ in shares.most_common(MOST_LISTED)
    ]
