"""The numbers behind a study's answer: which method did best, and how sure that is.

`sentences.py` puts them into words.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from epidg import metrics
from epidg.report import scores, statistics
from epidg.report.results import Results
from epidg.report.statistics import FEWEST_DOMAINS, Comparison
from epidg.report.table import Table
from epidg.report.tables.results_table import beside_majority
from epidg.report.tables.rows import summary_of
from epidg.study.protocols import TableColumn


class Answer:
    """A study's methods, ranked by their average score and compared with each other."""

    def __init__(self, results: Results, table: Table) -> None:
        """Rank a study's methods by their average score, so that they can be compared.

        `table` is the study's main table, which names the metric, methods and baseline.
        """
        self.results, self.table, self.metric = results, table, table.metric
        self.title, self.baseline = metrics.title_of(table.metric), table.columns[table.baseline]
        self.is_deployed = not results.study.protocol.has_target
        estimates = scores.estimates(results, self.metric)
        self.cells = scores.cells(summary_of(results, self.metric, estimates))
        self._by_target = scores.combined(estimates[~estimates.undefined], "target")
        self.targets = list(self._by_target.target.unique())  # on which the metric is defined
        with_average = [c for c in table.columns if not c.oracle and self.cells[c.key].n]
        self.ranked = sorted(with_average, key=self._rank)
        self.best = self.ranked[0] if self.ranked else None

    def compare(self, method: TableColumn, other: TableColumn) -> Comparison | None:
        """Compare two methods on the study's own targets. None means that they share no seed."""
        return self.cells[method.key].against(self.cells[other.key], self.results.family)

    def against_baseline(self) -> dict[str, Comparison]:
        """Return each ranked method's comparison with the baseline, by the method's key."""
        tests = {c.key: self.compare(c, self.baseline) for c in self.ranked if c != self.baseline}
        return {key: test for key, test in tests.items() if test}

    def scale_of_differences(self) -> tuple[float, float]:
        """Return the two ends of the plot of differences from the baseline.

        The majority class is often so far behind that it would squeeze the other methods into a
        dot. It is therefore left off the scale if it would more than double the plot's width.
        """
        tests = self.against_baseline()
        learners = [c.key for c in self.ranked if c.key in tests and not c.spec.kind.ignores_inputs]
        of_all = [0, *(end for test in tests.values() for end in test.drawn)]
        of_learners = [0, *(end for key in learners for end in tests[key].drawn)]
        ends = of_learners if learners and np.ptp(of_all) > 2 * np.ptp(of_learners) else of_all
        return min(ends), max(ends)

    def verdict(self, test: Comparison) -> str:
        """Say whether the first method of a comparison is `better`, `worse` or `unclear`."""
        return {1: "better", 0: "unclear", -1: "worse"}[int(metrics.merit(test.sign, self.metric))]

    def compare_at_new_domain(self, method: TableColumn, other: TableColumn) -> Comparison | None:
        """Compare the scores that two methods can expect at a domain outside the study."""
        if self.is_deployed or not (here := self.compare(method, other)):
            return None
        first, second = self._scores([method, other])
        return statistics.at_a_new_domain(first - second, here) if first.size else None

    def comparisons(self) -> pd.DataFrame:
        """Return `comparisons.csv`: each method against the baseline, here and at a new domain."""
        tests = {"these_domains": self.compare, "new_domain": self.compare_at_new_domain}
        methods = [c for c in self.results.plan.columns if not c.oracle and c != self.baseline]
        rows = []
        for method in methods:
            for scope, compare in tests.items():
                test = compare(method, self.baseline)
                numbers = [test and test.difference, *statistics.ends(test), test and test.p]
                rows.append([method.key, scope, *numbers, method.title])
        columns = ["method", "scope", "difference", "low", "high", "p", "title"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def choosing(self) -> np.ndarray | None:
        """Return, by seed and target, the score of the method that did best on the other targets.

        Unlike the best average, these scores gain nothing from a lucky choice. It is None with
        fewer than two targets, and while runs are waiting.
        """
        # The methods are in the study's order. In ranked order, the target would decide a tie.
        candidates = self._scores([c for c in self.results.plan.columns if c in self.ranked])
        if self.is_deployed or not self.results.has_ended:
            return None
        if not candidates.size or candidates.shape[2] < 2:
            return None
        return statistics.scores_of_choosing(candidates, self.metric)

    @property
    def fair_score(self) -> float | None:
        """Return the best method's score, corrected for the luck of being the best of several.

        Each target is scored with the method that did best on the other targets, and these scores
        are averaged. It is None with fewer than two targets, and while runs are waiting.
        """
        if self.choosing is None:
            return None
        return float(np.mean([metrics.across_domains(seed, self.metric) for seed in self.choosing]))

    @property
    def range_at_a_new_domain(self) -> tuple[float, float] | None:
        """Return the range that the best method's score at a new domain will probably lie in."""
        if not self.best or self.choosing is None or self.choosing.shape[1] < FEWEST_DOMAINS:
            return None
        margin = self._sampling_margin(self.best)
        return statistics.range_at_a_new_domain(self.choosing, self.metric, margin)

    @cached_property
    def beside_majority(self) -> tuple[str, float | None, dict[str, float]]:
        """Return a metric, the score of always guessing the commonest class, and each method's.

        The metric is the table's, or accuracy if a constant guess can be perfect by the table's.
        """
        return beside_majority(self.results, self.metric)

    def average(self, method: TableColumn, metric: str) -> float | None:
        """Return a method's average by another metric, or None if that is undefined."""
        return scores.cells(summary_of(self.results, metric))[method.key].mean

    def worst_target(self, method: TableColumn) -> tuple[str, float, int] | None:
        """Return the name, score and size of a method's worst target, if it has several."""
        rows = self._by_target[self._by_target.column == method.key]
        means = rows.groupby("target")[[0, "samples"]].mean().dropna()
        if len(means) < 2:
            return None
        worst = means.iloc[(means[0] * metrics.merit(1, self.metric)).argmin()]
        score, samples = worst
        return str(worst.name), score, round(samples)

    def _rank(self, method: TableColumn) -> tuple[float, bool, float]:
        """Return a key that sorts the best method first.

        A method beats the majority class only with an average that is also printed as better.
        """
        merit = metrics.merit(self.cells[method.key].mean or 0, self.metric)
        return -round(merit, 1), not method.spec.kind.ignores_inputs, -round(merit, 6)

    def _sampling_margin(self, method: TableColumn) -> float:
        """Return the margin of error that a method's score has from the limited number of samples.

        It is half the width of the 95% interval on one target, as the median over the targets.
        """
        rows = self._by_target[self._by_target.column == method.key].dropna(subset=[0])
        estimates = rows[scores.ESTIMATE].to_numpy()
        margins = pd.Series(map(statistics.margin_of, estimates, rows.samples), rows.target)
        return float(margins.groupby(level=0).mean().median())

    def _scores(self, methods: list[TableColumn]) -> np.ndarray:
        """Return scores as methods x seeds x targets, for the seeds that all have finished."""
        grid = self._by_target.pivot(index="seed", columns=["column", "target"], values=0)
        if grid.empty or not methods:
            return np.empty((len(methods), 0, 0))
        finished = grid[[method.key for method in methods]].dropna()
        return np.stack([finished[method.key].to_numpy() for method in methods])
