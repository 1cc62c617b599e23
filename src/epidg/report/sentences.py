"""A study's answer in words: up to three plain sentences, and the reasons for those who ask."""

from epidg import metrics
from epidg.core.wording import join_with_and, plural, sentence_case
from epidg.metrics import TOO_FEW
from epidg.report.answer import Answer
from epidg.report.statistics import FEWEST_DOMAINS, LEVEL, Comparison, end_text
from epidg.report.tables import gaps
from epidg.study.protocols import TableColumn

SURE = f"{1 - LEVEL:.0%}"
USELESS_RANGE = 30  # points. A wider range for a new domain tells its reader nothing.


def summary(answer: Answer) -> list[str]:
    """Answer the study in at most three sentences, which someone outside the field can repeat."""
    results, best = answer.results, answer.best
    if not results.has_ended:
        sentences = [gaps.progress(results), _so_far(answer), gaps.missing(results)]
    elif not results.scored:
        sentences = ["There is no result, because every run failed."]
    elif not best:
        sentences = [f"No method has an average {answer.title}.", _so_far(answer)]
    elif best.spec.kind.ignores_inputs and len(answer.ranked) > 1:
        score = _score(answer, best)
        sentences = [f"No method beats always giving the commonest answer, which has {score}."]
    else:
        sentences = [_headline(answer, best), _cases_caught(answer, best), outlook(answer)]
    return [sentence for sentence in sentences if sentence]


def outlook(answer: Answer) -> str:
    """Say in one sentence what to expect of the best method at a new domain.

    It gives a figure to quote only if that differs from the best method's average.
    """
    if answer.is_deployed:
        return "That says nothing of a new domain, because it was trained on all of these."
    span, fair = answer.range_at_a_new_domain, _figure_to_quote(answer)
    if span and span[1] - span[0] <= USELESS_RANGE:
        expected = f"at a new domain like these it will probably score {_between(*span)}."
        return f"{fair}, and {expected}" if fair else sentence_case(expected)
    if span:
        doubt = "the scores vary too much to say how it will do at a new domain."
    else:
        doubt = (
            "we cannot say how it will do at a new domain, because fewer than "
            f"{FEWEST_DOMAINS} domains were tested."
        )
    return f"{fair}, but {doubt}" if fair else sentence_case(doubt)


def reasons(answer: Answer) -> dict[str, str]:
    """Explain how sure the summary is, in paragraphs keyed by their headings."""
    best = answer.best
    if not best or answer.is_deployed:
        return {}
    paragraphs = {
        "The metric": [_what_auroc_is(answer), _why_this_metric(answer)],
        "On these domains": [
            _against_baseline(answer, best),
            _ties(answer, best),
            _worst_domain(answer, best),
        ],
        "Picking the best": [_luck_of_the_best(answer)],
        "At a new domain": _at_a_new_domain(answer, best),
        "Simple models": _against_simple_models(answer, best),
    }
    return {name: " ".join(filter(None, texts)) for name, texts in paragraphs.items() if any(texts)}


def _score(answer: Answer, method: TableColumn) -> str:
    """Write a method's average, like `82.7% AUROC`."""
    return f"{answer.cells[method.key].mean:.1f}% {answer.title}"


def _between(low: float, high: float) -> str:
    """Write a range of scores, like `between 75.0% and 90.0%`."""
    return f"between {low:.1f}% and {high:.1f}%"


def _where(answer: Answer) -> str:
    """Say where the score was measured, like `on sketch, which it never saw in training`."""
    if answer.is_deployed:
        return "on the samples that were kept for validation"
    if len(answer.targets) == 1:
        return f"on {answer.targets[0]}, which it never saw in training"
    if answer.metric == "worst_domain":
        return "on the worst of the domains that it never saw in training"
    return "on domains that it never saw in training"


def _headline(answer: Answer, best: TableColumn) -> str:
    """Name the best method and its score, and say whether it beats the baseline."""
    score = f"{_score(answer, best)} {_where(answer)}"
    start = "After tuning, " if best.spec.search else ""
    if len(answer.ranked) == 1:
        text = f"{start}{best.title} has {score}"
    elif best == answer.baseline:
        text = sentence_case(f"{start}no method beat the baseline, {best.title}, which has {score}")
    else:
        text = f"{start}{best.title} did best, with {score}"
    if _loses_to_the_majority(answer, best):
        return f"{text}, but always giving the commonest answer is at least as good."
    if best == answer.baseline or not (test := answer.compare(best, answer.baseline)):
        return f"{text}."
    if _gap(answer, test) == "level":
        return f"{text}, but {answer.baseline.title} is level with it."
    endings = {
        "better": f"and it clearly beats {answer.baseline.title}",
        "unclear": f"but its lead over {answer.baseline.title} may be chance",
        "worse": f"but {answer.baseline.title} is better on the seeds that both finished",
    }
    return f"{text}, {endings[answer.verdict(test)]}."


def _loses_to_the_majority(answer: Answer, method: TableColumn) -> bool:
    """Return True if a method that learns is no better than the majority class."""
    metric, majority, means = answer.beside_majority
    if method.spec.kind.ignores_inputs or metric != answer.metric or majority is None:
        return False
    return metrics.merit(means[method.key] - majority, metric) < 0.05


def _so_far(answer: Answer) -> str:
    """Say which method is ahead in an incomplete table: on average, or else on one target."""
    table = answer.table
    if answer.best:
        row, where = table.average, _where(answer)
    else:
        targets = [row for row in table.rows if not row.is_summary]
        row = max(targets, key=lambda row: sum(cell.n > 0 for cell in row.cells))
        where = f"{'from' if table.corner == 'Source' else 'on'} {row.name}"
    means = {
        column.title: cell.mean
        for column, cell in zip(table.columns, row.cells, strict=True)
        if cell.mean is not None and not column.oracle
    }
    if not means:
        return ""
    best = max(means.values(), key=lambda mean: metrics.merit(mean, answer.metric))
    leaders = [title for title, mean in means.items() if round(mean, 1) == round(best, 1)]
    if len(leaders) > 1:
        verb = "are level, with"
    elif len(means) > 1:
        verb = "is ahead, with"
    else:
        verb = "has"
    return f"So far, {join_with_and(leaders)} {verb} {best:.1f}% {answer.title} {where}."


def _cases_caught(answer: Answer, best: TableColumn) -> str:
    """Give the sensitivity and the rate of false alarms in words, if there are two classes."""
    positives = {score.get("positive") for _, score in answer.results.scored}
    if len(positives) != 1 or not (positive := positives.pop()):
        return ""
    caught, cleared = answer.average(best, "sensitivity"), answer.average(best, "specificity")
    if caught is None or cleared is None:
        return ""
    return (
        f"It catches about {caught:.0f} of 100 cases of '{positive}', and raises an alarm for "
        f"{100 - cleared:.0f} of 100 others."
    )


def _figure_to_quote(answer: Answer) -> str:
    """Return words like `A fairer figure to quote is 81.2%`, without a full stop.

    That figure is the best method's score, corrected for the luck of being the best of several.
    Return "" if there is no such figure, or if it rounds to the method's plain average.
    """
    if not answer.best or len(answer.ranked) < 2 or answer.fair_score is None:
        return ""
    fair, average = f"{answer.fair_score:.1f}", f"{answer.cells[answer.best.key].mean:.1f}"
    return "" if fair == average else f"A fairer figure to quote is {fair}%"


def _what_auroc_is(answer: Answer) -> str:
    """Explain AUROC, which is easily taken for the share of cases that are caught."""
    if answer.metric != "auroc":
        return ""
    return (
        "AUROC is not the share of cases that are caught. It is how often the model ranks a case "
        "above a sample of another class, so guessing gives 50%."
    )


def _why_this_metric(answer: Answer) -> str:
    """Explain a metric that was chosen for the user because one class is rare."""
    plan, counts = answer.results.plan, answer.results.plan.class_counts
    if plan.study.settings.metric or answer.metric != plan.metric or answer.metric == "accuracy":
        return ""
    rarest = min(counts, key=counts.__getitem__)
    return (
        f"{sentence_case(answer.title)} is used because the classes are very unequal: "
        f"'{rarest}' is {counts[rarest] / sum(counts.values()):.1%} of the samples."
    )


def _difference(test: Comparison) -> str:
    """Write a difference, like `+4.0 points (95% interval +1.2 to +6.8)`."""
    points = f"{test.difference:+z.1f} points"
    if not test.interval or test.margin > 100:
        return points
    low, high = test.interval
    return f"{points} ({SURE} interval {end_text(low)} to {end_text(high)})"


def _against_baseline(answer: Answer, best: TableColumn) -> str:
    """Give the best method's difference from the baseline."""
    name = answer.baseline.title
    if best == answer.baseline:
        return ""
    if not (test := answer.compare(best, answer.baseline)):
        return f"The baseline, {name}, has no result to compare {best.title} with."
    return f"{best.title} differs from the baseline, {name}, by {_difference(test)}."


def _ties(answer: Answer, best: TableColumn) -> str:
    """Name the methods that may be as good as the best one."""
    tests = {c.title: test for c in answer.ranked[1:] if (test := answer.compare(best, c))}
    if tests and not any(test.interval for test in tests.values()):
        return "One seed cannot tell two methods apart."
    ties = [f"{name} ({_gap(answer, test)})" for name, test in tests.items() if not test.sign]
    if ties:
        return f"{join_with_and(ties, 8)} may be just as good as {best.title}."
    beats_all = all(answer.verdict(test) == "better" for test in tests.values())
    if tests and beats_all and len(tests) == len(answer.ranked) - 1:
        return f"{best.title} is clearly better than every other method."
    return ""


def _gap(answer: Answer, test: Comparison) -> str:
    """Say where the second method of a comparison stands, like `0.4 behind`."""
    lead = round(metrics.merit(test.difference, answer.metric), 1)
    if lead == 0:
        return "level"
    return f"{lead:.1f} behind" if lead > 0 else f"{-lead:.1f} ahead"


def _worst_domain(answer: Answer, best: TableColumn) -> str:
    """Name the target on which the best method does worst."""
    if not (worst := answer.worst_target(best)):
        return ""
    target, score, samples = worst
    few = f" on only {plural(samples, 'sample')}" if samples < TOO_FEW else ""
    return f"{best.title} does worst on {target}, with {score:.1f}%{few}."


def _luck_of_the_best(answer: Answer) -> str:
    """Explain why the best of several averages is too high, and what the fair figure is."""
    if len(answer.ranked) < 2 or not answer.results.has_ended:
        return ""
    luck = f"The best of {len(answer.ranked)} methods may owe part of its score to luck."
    if answer.fair_score is None:
        return f"{luck} With one test domain we cannot say how much."
    check = "To check, we scored each domain with the method that did best on the other domains."
    if _figure_to_quote(answer):
        return f"{luck} {check} That gives the fairer figure, {answer.fair_score:.1f}%."
    return f"{luck} {check} That gives the same figure."


def _at_a_new_domain(answer: Answer, best: TableColumn) -> list[str]:
    """Give the range for a new domain, and say whether the baseline will be beaten there."""
    if not (span := answer.range_at_a_new_domain):
        return []
    sentences = [
        f"With {SURE} probability, the {answer.title} will be {_between(*span)}. This assumes "
        f"a domain that is like the {len(answer.targets)} that were tested."
    ]
    baseline = answer.baseline
    if best != baseline and (test := answer.compare_at_new_domain(best, baseline)):
        if answer.verdict(test) == "better":
            sentences.append(f"{best.title} can be expected to beat {baseline.title} there.")
        else:
            sentences.append(f"We cannot say whether {best.title} beats {baseline.title} there.")
        sentences.append(f"The expected difference is {_difference(test)}.")
    return sentences


def _against_simple_models(answer: Answer, best: TableColumn) -> list[str]:
    """Return sentences that compare the best method's score with those of two simple models.

    These are always guessing the commonest class, and logistic regression if the study has it.
    """
    metric, majority, means = answer.beside_majority
    simple = {}
    if majority is not None and not best.spec.kind.ignores_inputs:
        simple["Always giving the commonest answer"] = majority
    linear = next((method for method in answer.ranked if method.spec.kind.is_linear_baseline), None)
    if linear and not best.spec.kind.is_linear_baseline:
        simple[linear.title] = means[linear.key]
    return [
        f"{name} has {mean:.1f}% {metrics.title_of(metric)}, against {means[best.key]:.1f}% for "
        f"{best.title}."
        for name, mean in simple.items()
    ]
