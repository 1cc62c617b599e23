"""The one comparison behind every mark, verdict, plot and answer. docs/comparing.md explains it.

An estimate is a score together with its dependence on the scored samples. It is a row of numbers:
the score, the score plus a bound on any sampling error that the rest cannot show, and then the
score without each block of samples. A mean or a minimum of such rows is an estimate too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from epidg.metrics import BLOCKS, limits, merit

LEVEL = 0.05  # how often a claim may be false
POWER = 0.8  # how often a difference of the size `detectable` is found
WIDTH = 2 + BLOCKS  # of an estimate
FEWEST_DOMAINS = 3  # for any statement about a new one


class Noise(NamedTuple):
    standard_error: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Comparison:
    """A difference with its interval. It has no interval if some noise could not be measured."""

    difference: float
    seeds: int
    noises: tuple[Noise, ...] = ()  # the difference must stand out from each of them
    family: int = 1  # the number of comparisons that Bonferroni's correction covers

    @property
    def margin(self) -> float:
        share = 1 - LEVEL / self.family / 2
        return max(float(stdtrit(df, share)) * error for error, df in self.noises)

    @property
    def interval(self) -> tuple[float, float] | None:
        if not self.noises:
            return None
        return self.difference - self.margin, self.difference + self.margin

    @property
    def drawn(self) -> tuple[float, ...]:
        """Return the ends of its line in a plot."""
        return tuple(np.clip(self.interval or [self.difference] * 2, -100, 100).tolist())

    @property
    def p(self) -> float | None:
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
        if not self.interval or self.margin > 100:
            return f"{self.difference:+z.1f} [no useful interval]"
        low, high = self.interval
        return f"{self.difference:+z.1f} [{low:+z.1f}, {high:+z.1f}]"


def ends(comparison: Comparison | None) -> tuple[float | None, float | None]:
    """Return the two ends of an interval for a CSV file, where they may be empty."""
    return comparison.interval if comparison and comparison.interval else (None, None)


def estimate(score: float, without_each_block: np.ndarray) -> np.ndarray:
    """If a block holds all of a class, every method scores 0 without it, and so they all tie.

    The whole difference on this domain then counts as noise.
    """
    return np.concatenate([[score, score], np.nan_to_num(without_each_block)])


def cautious_estimate(score: float, samples: int) -> np.ndarray:
    """Bound the standard error of a score that has no blocks, after Agresti and Coull."""
    share = (min(abs(score), 100) / 100 * samples + 2) / (samples + 4)
    bound = 100 * np.sqrt(share * (1 - share) / samples)
    return np.array([score, score + bound, *[score] * BLOCKS])


def margin_of(one: np.ndarray, samples: int) -> float:
    """Return half the width of the interval of one model's estimate, from its samples alone."""
    noises = [_jackknife(one[2:] - one[0]), Noise(150 / samples, BLOCKS - 1)]  # the rule of three
    noises.append(Noise(abs(one[1] - one[0]), BLOCKS - 1))  # zero, unless the score has no blocks
    return Comparison(0, 1, (_together(noises),)).margin


def on_these_domains(ours: np.ndarray, theirs: np.ndarray, samples: int, family: int) -> Comparison:
    """Compare two methods, each with an estimate for each seed, on the same `samples`."""
    differences, seeds = ours - theirs, len(ours)
    mean = differences.mean(0)
    if seeds < 2:
        return Comparison(float(mean[0]), seeds)
    of_seeds = _noise_of_mean(differences[:, 0])
    # The errors of two bounded scores may be opposite, so their bounds add up.
    bound = abs((ours + theirs)[:, 1] - (ours + theirs)[:, 0]).mean()
    one_sample = 100 / max(1, samples)  # even if the methods agree on every sample that we have
    others = [_jackknife(mean[2:] - mean[0]), Noise(max(bound, one_sample), BLOCKS - 1)]
    return Comparison(float(mean[0]), seeds, (of_seeds, _together([of_seeds, *others])), family)


def at_a_new_domain(differences: np.ndarray, here: Comparison) -> Comparison:
    """Compare two methods' expected scores, from their differences by seed and held-out domain.

    What is not clear on the domains that we have is not clear at the next one, so `here` counts.
    """
    seeds, domains = differences.shape
    if domains < FEWEST_DOMAINS or not here.noises:
        return Comparison(float(differences.mean()), seeds)
    of_domains, of_seeds = _noise_of_mean(differences.mean(0)), _noise_of_mean(differences.mean(1))
    noises = (*here.noises, of_domains, _together([of_domains, of_seeds]))
    return Comparison(float(differences.mean()), seeds, noises, here.family)


def scores_of_choosing(scores: np.ndarray, metric: str = "accuracy") -> np.ndarray:
    """From methods x seeds x domains, take on each domain the best method on the other ones."""
    combine, chosen = np.min if metric == "worst_domain" else np.mean, []
    for domain in range(scores.shape[2]):
        on_the_others = combine(np.delete(scores, domain, axis=2), axis=2).mean(1)
        chosen.append(scores[(merit(1, metric) * on_the_others).argmax(), :, domain])
    return np.stack(chosen, axis=1)


def range_at_a_new_domain(
    scores: np.ndarray, metric: str = "accuracy", sampling_margin: float = 0
) -> tuple[float, float]:
    """From scores by seed and domain, give Student's prediction interval for one more model.

    A few domains' scores may lie close together by chance. So the interval is at least what
    `sampling_margin` calls for, which is `margin_of` a score on a domain of the usual size.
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
    """Add independent noises, with Welch and Satterthwaite's degrees of freedom."""
    variance = sum(error**2 for error, _ in noises)
    unsteadiness = sum(error**4 / df for error, df in noises)
    return Noise(float(np.sqrt(variance)), variance**2 / unsteadiness if unsteadiness else 1.0)
