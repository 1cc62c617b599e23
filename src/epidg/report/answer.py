"""What a study comes to: which method to use, how sure that is, and where it fails."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.core.wording import join_truncated, plural, sentence_case
from epidg.metrics import TOO_FEW
from epidg.report import listings, scores, statistics
from epidg.report.results import Results
from epidg.report.statistics import FEWEST_DOMAINS, LEVEL, Comparison
from epidg.report.table import Table
from epidg.report.tables.results_table import beside_majority
from epidg.report.tables.rows import summary_of
from epidg.study.protocols import TableColumn

SURE = f"{1 - LEVEL:.0%}"
USELESS_RANGE = 30  # points. A wider range for a new domain tells its reader nothing.


class Answer:
    def __init__(self, results: Results, table: Table) -> None:
        """`table` is the study's main one, which names the metric, methods and baseline."""
        self.results, self.metric = results, table.metric
        self.title, self.baseline = metrics.title_of(table.metric), table.columns[table.baseline]
        self.is_deployed = not results.study.protocol.has_target
        estimates = scores.estimates(results, self.metric)
        self.cells = scores.cells(summary_of(results, self.metric, estimates))
        self._by_target = scores.combined(estimates[~estimates.undefined], "target")
        # The best comes first, and the earlier of equal ones. The majority class is beaten only by
        # a mean that is also printed as higher.
        self.ranked = sorted(
            (c for c in table.columns if not c.oracle and self.cells[c.key].n),
            key=lambda c: (
                -round(self._merit(c), 1),
                c.spec.method != "majority",
                -round(self._merit(c), 6),
            ),
        )
        self.best = self.ranked[0] if self.ranked else None

    def compare(self, method: TableColumn, other: TableColumn) -> Comparison | None:
        return self.cells[method.key].against(self.cells[other.key], self.results.family)

    def against_baseline(self) -> dict[str, Comparison]:
        tests = {c.key: self.compare(c, self.baseline) for c in self.ranked if c != self.baseline}
        return {key: test for key, test in tests.items() if test}

    def scale_of_differences(self) -> tuple[float, float]:
        """Return the two ends of the plot of differences from the baseline.

        The majority class is often so far behind that it would squeeze the other methods into a
        dot, so it sets the scale only if it is the only one compared.
        """
        tests = self.against_baseline()
        learners = [c.key for c in self.ranked if c.key in tests and c.spec.method != "majority"]
        ends = [0, *(end for key in learners or tests for end in tests[key].drawn)]
        return min(ends), max(ends)

    def verdict(self, test: Comparison) -> str:
        return {1: "better", 0: "unclear", -1: "worse"}[int(metrics.merit(test.sign, self.metric))]

    def compare_at_new_domain(self, method: TableColumn, other: TableColumn) -> Comparison | None:
        if self.is_deployed or not (here := self.compare(method, other)):
            return None
        ours, theirs = self._scores([method, other])
        return statistics.at_a_new_domain(ours - theirs, here) if ours.size else None

    def comparisons(self) -> pd.DataFrame:
        """Return each method against the baseline, for both questions."""
        tests = {"these_domains": self.compare, "new_domain": self.compare_at_new_domain}
        methods = [c for c in self.results.plan.columns if not c.oracle and c != self.baseline]
        rows = []
        for method in methods:
            for scope, compare in tests.items():
                test = compare(method, self.baseline)
                found = [test and test.difference, *statistics.ends(test), test and test.p]
                rows.append([method.key, scope, *found, method.title])
        columns = ["method", "scope", "difference", "low", "high", "p", "title"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def choosing(self) -> np.ndarray | None:
        """Return, by seed and held-out domain, the score of the best method on the other ones."""
        # In the study's order, or the held-out domain would decide a tie.
        candidates = self._scores([c for c in self.results.plan.columns if c in self.ranked])
        if self.is_deployed or not candidates.size or candidates.shape[2] < 2:
            return None
        return statistics.scores_of_choosing(candidates, self.metric)

    def paragraphs(self) -> dict[str, str]:
        """Write the answer, by the heading of each paragraph. The first has none."""
        if not (best := self.best):
            return {}
        if self.is_deployed:
            return {
                "": f"{best.title} is trained on all domains, and has {self.cells[best.key]}% "
                f"{self.title} on their validation parts. That says nothing of a new domain."
            }
        where = "its worst unseen domain" if self.metric == "worst_domain" else "unseen domains"
        unfinished = "" if self.results.complete else ", so far: some runs have not finished"
        figure = f"{self.cells[best.key].mean:.1f}%{unfinished}"
        first = f"{best.title} has the best {self.title} on {where}, {figure}."
        if len(self.ranked) == 1:
            first = f"{best.title}'s {self.title} on {where} is {figure}."
        found = {
            "": [first, self.what_to_expect(), self._why_this_metric()],
            "On these domains": [self._about_baseline(best), self._ties(best), self._worst(best)],
            "At a new domain": [self.at_a_new_domain(best)],
            "Simple models": self._against_simple_models(),
        }
        return {name: " ".join(filter(None, texts)) for name, texts in found.items() if any(texts)}

    def what_to_expect(self) -> str:
        if len(self.ranked) < 2 or not self.results.has_ended:
            return ""
        optimistic = f"The best of {len(self.ranked)} means is optimistic"
        if self.choosing is None:
            return f"{optimistic}, and it takes two scored domains to say by how much."
        score = np.mean([metrics.across_domains(seed, self.metric) for seed in self.choosing])
        return (
            f"{optimistic}. The figure to quote is {score:.1f}%: the score on each "
            "held-out domain of the method that did best on the others."
        )

    def at_a_new_domain(self, best: TableColumn) -> str:
        if not self.results.has_ended:
            return "Nothing can be said until all runs have ended."
        domains = plural(self._by_target.target.nunique(), "held-out domain")
        if self.choosing is None or self.choosing.shape[1] < FEWEST_DOMAINS:
            return f"Its {self.title} cannot be known from {domains}. That takes {FEWEST_DOMAINS}."
        low, high = statistics.range_at_a_new_domain(
            self.choosing, self.metric, self._sampling_margin(best)
        )
        span = f"between {low:.1f}% and {high:.1f}%"
        text = f"Its {self.title} will probably ({SURE}) lie {span}, if that domain is like these."
        if high - low > USELESS_RANGE:
            text = f"Its {self.title} cannot be known from {domains}: it may lie anywhere {span}."
        if best == self.baseline or not (test := self.compare_at_new_domain(best, self.baseline)):
            return text
        if self.verdict(test) == "better":
            return f"{text} It can be expected to beat {self.baseline.title} there: {test}."
        return f"{text} Whether it beats {self.baseline.title} there cannot be known: {test}."

    def worst_classes(self, most: int = 3) -> dict[str, str]:
        """Name the classes that the best method fails on most, for each target."""
        frame = listings.per_class(self.results)
        own = frame[frame.method == (self.best and self.best.key)]
        means = own.groupby(["target", "class"], sort=False)[["accuracy", "samples"]].mean()
        found = defaultdict(list)
        worst = means.sort_values("accuracy", kind="stable").groupby("target").head(most)
        for target, name, accuracy, samples in worst.reset_index().to_numpy():
            found[target].append(f"{name} ({accuracy:.0f}% of {samples:,.0f} right)")
        return {name: ", ".join(found[name]) for name in self.results.plan.domains if name in found}

    def _sampling_margin(self, method: TableColumn) -> float:
        """Return how far the choice of samples alone moves its score, on the median domain."""
        rows = self._by_target[self._by_target.column == method.key].dropna(subset=[0])
        estimates = rows[scores.ESTIMATE].to_numpy()
        margins = pd.Series(map(statistics.margin_of, estimates, rows.samples), rows.target)
        return float(margins.groupby(level=0).mean().median())

    def _merit(self, method: TableColumn) -> float:
        return metrics.merit(self.cells[method.key].mean or 0, self.metric)

    def _scores(self, methods: list[TableColumn]) -> np.ndarray:
        """Return methods x seeds x targets, for the seeds that all of them have finished."""
        grid = self._by_target.pivot(index="seed", columns=["column", "target"], values=0)
        if grid.empty or not methods:
            return np.empty((len(methods), 0, 0))
        finished = grid[[method.key for method in methods]].dropna()
        return np.stack([finished[method.key].to_numpy() for method in methods])

    def _why_this_metric(self) -> str:
        plan, counts = self.results.plan, self.results.plan.class_counts
        if plan.study.settings.metric or self.metric != plan.metric or self.metric == "accuracy":
            return ""
        rarest = min(counts, key=counts.__getitem__)
        return (
            f"{sentence_case(self.title)} is used because the classes are very unequal: "
            f"'{rarest}' is {counts[rarest] / sum(counts.values()):.1%} of the samples."
        )

    def _about_baseline(self, best: TableColumn) -> str:
        name = self.baseline.title
        if best == self.baseline:
            return "It is the baseline." if self.ranked[1:] else ""
        if not (test := self.compare(best, self.baseline)):
            return f"The baseline, {name}, has no result to compare it with yet."
        if self.verdict(test) == "better":
            return f"It beats the baseline, {name}, by {test} points ({SURE} interval)."
        if self.verdict(test) == "worse":
            return f"On the seeds that both have finished, the baseline, {name}, is better: {test}."
        return f"Its difference from the baseline, {name}, is {test}, which may be chance."

    def _ties(self, best: TableColumn) -> str:
        compared = {c.title: test for c in self.ranked[1:] if (test := self.compare(best, c))}
        if compared and not any(test.interval for test in compared.values()):
            return "One seed cannot tell two methods apart."
        ties = [f"{name} ({self._gap(test)})" for name, test in compared.items() if not test.sign]
        if ties:
            return f"The runs cannot tell it from {join_truncated(ties, 8)}."
        beats_all = all(self.verdict(test) == "better" for test in compared.values())
        if beats_all and len(compared) == len(self.ranked) - 1 > 1:
            return "It is clearly better than each of the others."
        return ""

    def _gap(self, test: Comparison) -> str:
        """Say where the second method of a comparison stands, like `0.4 behind`."""
        lead = round(metrics.merit(test.difference, self.metric), 1)
        if lead == 0:
            return "level"
        return f"{lead:.1f} behind" if lead > 0 else f"{-lead:.1f} ahead"

    def _worst(self, best: TableColumn) -> str:
        own = self._by_target[self._by_target.column == best.key]
        means = own.groupby("target")[[0, "samples"]].mean().dropna()
        if len(means) < 2:
            return ""
        worst = means.iloc[(means[0] * metrics.merit(1, self.metric)).argmin()]
        target, (score, samples) = worst.name, worst
        few = f", on only {plural(round(samples), 'sample')}" if samples < TOO_FEW else ""
        return f"Its worst domain is {target}, with {score:.1f}%{few}."

    def _against_simple_models(self) -> list[str]:
        metric, majority, means = beside_majority(self.results, self.metric)
        methods = [method for method in self.ranked if method.spec.method != "majority"]
        logistic = next((method for method in methods if method.spec.method == "logistic"), None)
        simple = {"the majority class": (majority, methods)}
        if logistic:
            others = [method for method in methods if method is not logistic]
            simple["logistic regression"] = means[logistic.key], others
        return [
            f"Against {name} ({mean:.1f}% {metrics.title_of(metric)}), in points: "
            f"{join_truncated((f'{c.title} {means[c.key] - mean:+z.1f}' for c in others), 10)}."
            for name, (mean, others) in simple.items()
            if mean is not None and others
        ]
