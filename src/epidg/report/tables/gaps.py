"""Say what an incomplete table lacks: the runs that failed, and those that are still waiting."""

import re
from collections import defaultdict

from epidg.core.wording import join_with_and, plural
from epidg.records.choices import Outcome
from epidg.report.results import Results

_MOST_FAILURES = 5  # sentences


def progress(results: Results) -> str:
    """Say how many of an unfinished study's runs are done."""
    total = len(results.plan.runs)
    done = total - len({o.evaluation.run.id for o in results.outcomes if not o.score})
    return f"This study is not finished, with {done:,} of {plural(total, 'run')} done."


def missing(results: Results) -> str:
    """Name the methods, targets and seeds whose scores are still to come, in one sentence."""
    titles = {column.key: column.spec.title for column in results.plan.columns}
    scores = results.scores.assign(method=results.scores.column.map(titles))
    scores["waiting"] = ~(scores.score.map(bool) | scores.failed)
    if scores.waiting.all() or not scores.waiting.any():
        return ""
    parts, rest = [], scores[scores.waiting]
    for noun in ("method", "target", "seed"):
        is_untouched = scores.groupby(noun, sort=False).waiting.all()
        if names := list(is_untouched.index[is_untouched]):
            parts.append(f"the {noun if len(names) == 1 else noun + 's'} {join_with_and(names)}")
            rest = rest[~rest[noun].isin(names)]
    if len(rest):
        others = "some other runs" if parts else "some runs"
        parts.append(f"{others} of {join_with_and(rest.method.unique())}")
    return f"There is no score yet for {', or for '.join(parts)}."


def failures(results: Results) -> list[str]:
    """Say which methods failed and why. Methods that failed alike share one sentence."""
    by_method: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in results.outcomes:
        by_method[outcome.evaluation.spec.title].append(outcome)
    by_cause: dict[str, list[Outcome]] = defaultdict(list)
    for outcomes in by_method.values():
        if first := next((outcome for outcome in outcomes if outcome.failure), None):
            by_cause[_cause(first)] += outcomes
    sentences = [_failure(outcomes) for outcomes in by_cause.values()]
    if len(sentences) > _MOST_FAILURES:
        return [*sentences[:_MOST_FAILURES], "More methods failed. To list them: epidg status"]
    return sentences


def _cause(outcome: Outcome) -> str:
    """Return the first line of a failure without its numbers, so that like failures are equal."""
    return re.sub(r"\d+", "", outcome.failure.splitlines()[0])


def _failure(outcomes: list[Outcome]) -> str:
    """From all outcomes of some methods, say how many runs failed, and quote the first error."""
    titles = list(dict.fromkeys(outcome.evaluation.spec.title for outcome in outcomes))
    failed = [outcome for outcome in outcomes if outcome.failure]
    runs = len({outcome.evaluation.run.id for outcome in outcomes})
    failed_runs = len({outcome.evaluation.run.id for outcome in failed})
    share = "" if runs == 1 else f" in {failed_runs:,} of {runs:,} runs"
    if len(set(map(_cause, failed))) > 1:
        share += ", the first time with this error"
    return f"{join_with_and(titles, 10)} failed{share}: {failed[0].failure.splitlines()[0]}"
