"""The one comparison behind every mark, verdict, plot and answer. docs/comparing.md explains it.

An estimate is a row of numbers that holds a score and shows how much it depends on the samples:

    [0]   the score
    [1]   the score plus a bound on its standard error, or just the score if it has blocks
    [2:]  the score without each block of samples in turn, for the jackknife

The mean or the minimum of several estimates, taken number by number, is an estimate too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from epidg.metrics import BLOCKS, limits, merit

LEVEL = 0.05  # how often a claim may be false
POWER = 0.8  # how often a difference of the size `detectable` is found
WIDTH = 2 + BLOCKS  # of an estimate
FEWEST_DOMAINS = 3  # that it takes to say anything about a new domain


class Noise(NamedTuple):
    """One source of random error, such as the seeds or the samples."""

    standard_error: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Comparison:
    """The difference between two methods. It has no interval if its noise cannot be measured."""

    difference: float
    seeds: int
    noises: tuple[Noise, ...] = ()  # the difference must stand out from each of them
    family: int = 1  # the number of comparisons that Bonferroni's correction covers

    @property
    def margin(self) -> float:
        """Return half the width of the difference's 95% interval, with Bonferroni's correction.

        Each source of error, such as the seeds or the samples, gives a width. The largest is used.
        """
        share = 1 - LEVEL / self.family / 2
        return max(float(stdtrit(df, share)) * error for error, df in self.noises)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Return the 95% interval of the difference, or None if it has none."""
        if not self.noises:
            return None
        return self.difference - self.margin, self.difference + self.margin

    @property
    def drawn(self) -> tuple[float, ...]:
        """Return the interval's ends for a plot, cut off at -100 and 100."""
        return tuple(np.clip(self.interval or [self.difference] * 2, -100, 100).tolist())

    @property
    def p(self) -> float | None:
        """Return the two-sided p-value with Bonferroni's correction, or None if there is none."""
        if not self.noises:
            return None
        tails = [stdtr(df, -abs(self.difference) / error) for error, df in self.noises if error]
        return min(1.0, 2 * self.family * float(max(tails, default=1)))

    @property
    def sign(self) -> int:
        """Return 1 or -1 if the whole interval is above or below zero, and otherwise 0."""
        return int(np.sign(self.difference)) if self.p is not None and self.p < LEVEL else 0

    @property
    def detectable(self) -> float | None:
        """Return roughly the smallest true difference that would be found four times in five."""
        if not self.noises:
            return None
        # The margin itself varies: its median is lower, and it spreads by 1 / sqrt(2 df).
        errors, df = np.array(self.noises).T
        margins = errors * stdtrit(df, 1 - LEVEL / self.family / 2)
        spreads = np.hypot(errors, margins / np.sqrt(2 * df))
        least = float(max(margins * (1 - 1 / (3 * df)) + ndtri(POWER) * spreads))
        return least if least <= 100 else None  # no two percentages differ by more

    def __str__(self) -> str:
        """Write the difference and its interval, like `+4.0 [+1.2, +6.8]`."""
        if not self.interval:
            return f"{self.difference:+z.1f} [no interval]"
        if self.margin > 100:
            return f"{self.difference:+z.1f} [too uncertain]"
        low, high = self.interval
        return f"{self.difference:+z.1f} [{end_text(low)}, {end_text(high)}]"


def end_text(end: float) -> str:
    """Write one end of an interval. Just below zero it is `-0.0`, as its sign gives the verdict."""
    return f"{end:+.1f}"


def ends(comparison: Comparison | None) -> tuple[float | None, float | None]:
    """Return the two ends of a difference's 95% interval, or (None, None) without one."""
    return comparison.interval if comparison and comparison.interval else (None, None)


def estimate(score: float, without_each_block: np.ndarray) -> np.ndarray:
    """Pack a score and its jackknife values into one array, from which its error is computed later.

    The array is `[score, score, *without_each_block]`, where the last are the score with each block
    of samples left out in turn.

    If one block holds all of a class, a metric may be undefined without that block. It is taken as
    0 for every method, so the whole difference on this domain counts as noise.
    """
    return np.concatenate([[score, score], np.nan_to_num(without_each_block)])


def cautious_estimate(score: float, samples: int) -> np.ndarray:
    """Pack a score that has no jackknife values into an array, with a bound on its standard error.

    Scores of earlier releases lack them. Where `estimate` has the score, the score plus a bound on
    its error, and the jackknife values, this array is `[score, score + bound, score, ...]`. The
    bound is Agresti and Coull's binomial error for this number of samples.
    """
    share = (min(abs(score), 100) / 100 * samples + 2) / (samples + 4)
    bound = 100 * np.sqrt(share * (1 - share) / samples)
    return np.array([score, score + bound, *[score] * BLOCKS])


def margin_of(scored: np.ndarray, samples: int) -> float:
    """Return half the width of the interval of one model's estimate, from its samples alone."""
    # A model without a mistake on n samples may still be wrong on 3 in n: the rule of three.
    noises = [_jackknife(scored[2:] - scored[0]), Noise(150 / samples, BLOCKS - 1)]
    noises.append(
        Noise(abs(scored[1] - scored[0]), BLOCKS - 1)
    )  # zero, unless the score has no blocks
    return Comparison(0, 1, (_together(noises),)).margin


def on_these_domains(
    first: np.ndarray, second: np.ndarray, samples: int, family: int
) -> Comparison:
    """Compare two methods on the targets that they were scored on.

    `first` and `second` hold an estimate for each seed, in the same order. `samples` is the number
    of scored samples, and `family` the number of comparisons to correct for.
    """
    differences, seeds = first - second, len(first)
    mean = differences.mean(0)
    if seeds < 2:
        return Comparison(float(mean[0]), seeds)
    of_seeds = _noise_of_mean(differences[:, 0])
    # The errors of two bounded scores may be opposite, so their bounds add up.
    bound = abs((first + second)[:, 1] - (first + second)[:, 0]).mean()
    one_sample = 100 / max(1, samples)  # even if the methods agree on every sample that we have
    others = [_jackknife(mean[2:] - mean[0]), Noise(max(bound, one_sample), BLOCKS - 1)]
    return Comparison(float(mean[0]), seeds, (of_seeds, _together([of_seeds, *others])), family)


def at_a_new_domain(differences: np.ndarray, here: Comparison) -> Comparison:
    """Compare two methods at a new domain, from their differences by seed and target.

    `here` is their comparison on the known targets. The interval is never narrower than that one,
    because what is unclear on the known domains cannot be clear at a new one.
    """
    seeds, domains = differences.shape
    if domains < FEWEST_DOMAINS or not here.noises:
        return Comparison(float(differences.mean()), seeds)
    of_domains, of_seeds = _noise_of_mean(differences.mean(0)), _noise_of_mean(differences.mean(1))
    noises = (*here.noises, of_domains, _together([of_domains, of_seeds]))
    return Comparison(float(differences.mean()), seeds, noises, here.family)


def scores_of_choosing(scores: np.ndarray, metric: str = "accuracy") -> np.ndarray:
    """Score each domain with the method that is best on the other domains.

    `scores` is methods x seeds x domains, and the result is seeds x domains.
    """
    combine = np.min if metric == "worst_domain" else np.mean
    chosen = []
    for domain in range(scores.shape[2]):
        on_the_others = combine(np.delete(scores, domain, axis=2), axis=2).mean(1)
        chosen.append(scores[(merit(1, metric) * on_the_others).argmax(), :, domain])
    return np.stack(chosen, axis=1)


def range_at_a_new_domain(
    scores: np.ndarray, metric: str = "accuracy", sampling_margin: float = 0
) -> tuple[float, float]:
    """Return the 95% prediction interval for one more model at one more domain.

    `scores` is seeds x domains. A few domains' scores may lie close together by chance, so the
    interval is never narrower than `sampling_margin` calls for. That is the `margin_of` a score on
    a domain of the usual size.
    """
    seeds, domains = scores.shape
    # The new score is uncertain, and so is the mean of the known ones.
    spread = scores.mean(0).var(ddof=1) * (1 + 1 / domains)
    # One model varies more than a mean over seeds does.
    of_seeds = scores.var(0, ddof=1).mean() if seeds > 1 else 0
    margin = max(
        float(stdtrit(domains - 1, 1 - LEVEL / 2) * np.sqrt(spread + of_seeds)),
        float(sampling_margin * np.sqrt(1 + 1 / domains)),
    )
    least, most = limits(metric)
    return max(least, scores.mean() - margin), min(most, scores.mean() + margin)


def _noise_of_mean(values: np.ndarray) -> Noise:
    """Return the standard error of the mean of independent values."""
    return Noise(float(values.std(ddof=1) / np.sqrt(len(values))), len(values) - 1)


def _jackknife(changes: np.ndarray) -> Noise:
    """Estimate the sampling error from how far a figure moves without each block."""
    squares = changes**2
    if squares.sum() < 1e-12:
        return Noise(0.0, BLOCKS - 1)
    # Few groups, or one tiny domain, leave few blocks that matter, and so few degrees of freedom.
    degrees = min(BLOCKS - 1, 3 * squares.sum() ** 2 / (squares**2).sum() - 2)
    return Noise(float(np.sqrt(squares.sum() * (BLOCKS - 1) / BLOCKS)), float(degrees))


def _together(noises: list[Noise]) -> Noise:
    """Return the standard error of a sum of independent errors, and its degrees of freedom.

    The degrees of freedom are Welch and Satterthwaite's approximation.
    """
    variance = sum(error**2 for error, _ in noises)
    denominator = sum(error**4 / df for error, df in noises)
    return Noise(float(np.sqrt(variance)), variance**2 / denominator if denominator else 1.0)
