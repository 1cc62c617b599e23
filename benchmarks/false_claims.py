"""How often the report claims a difference that is not there, and how often it finds one that is.

python benchmarks/false_claims.py [--trials 1000]

A sample is right when `shared + 0.5 * own + steady * by_seed + luck > -1`. Each of the first three
is a standard normal, drawn for the sample, for the sample and method, or for all of sample, method
and seed. `luck` is drawn for a method and seed. Beside each figure is that of a t-test over seeds
with Holm's correction.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import ttest_1samp
from tabulate import tabulate

from epidg import metrics
from epidg.report import statistics

GAIN = 5  # points, of the one method that is better when the power is measured


@dataclass(frozen=True)
class Targets:
    """Equal methods on finite targets. The first is the baseline."""

    seeds: int
    samples: int  # of each domain
    domains: int
    steady: float = 0.5
    group: int = 1  # rows that share all but a tenth of the variance of `shared` and `own`
    luck: float = 0.0
    methods: int = 2


@dataclass(frozen=True)
class Domains:
    """Equal methods whose differences vary by 2 points between domains and by 1 between seeds."""

    seeds: int
    domains: int
    methods: int = 2
    difficulty: float = 5.0  # the spread of what all methods share on a domain, in points


def accuracies(null: Targets, gain: float, random: np.random.Generator) -> np.ndarray:
    """Return estimates by method and seed, as means over the domains."""
    size, units = null.domains * null.samples, null.domains * null.samples // null.group

    def of_samples(*shape: int) -> np.ndarray:
        by_group = np.repeat(random.standard_normal((*shape, units), np.float32), null.group, -1)
        if null.group == 1:
            return by_group
        return 0.9**0.5 * by_group + 0.1**0.5 * random.standard_normal((*shape, size), np.float32)

    margins = null.steady * random.standard_normal((null.methods, null.seeds, size), np.float32)
    margins += of_samples() + 0.5 * of_samples(null.methods, 1)
    margins += null.luck * random.standard_normal((null.methods, null.seeds, 1), np.float32)
    spread = np.sqrt(1.25 + null.steady**2 + null.luck**2)
    margins[-1] += spread * ndtri(ndtr(1 / spread) + gain / 100) - 1
    # The names of samples are hashed into blocks, which deals them at random.
    blocks = np.repeat(random.integers(metrics.BLOCKS, size=units), null.group)
    estimates = np.zeros((null.methods, null.seeds, statistics.WIDTH))
    for rows in np.split(np.arange(size), null.domains):
        member = np.eye(metrics.BLOCKS, dtype=np.float32)[blocks[rows]]
        right = np.moveaxis((margins[..., rows[0] : rows[-1] + 1] > -1) @ member, -1, 0)
        counts = metrics.without_each_block(member.sum(0, dtype=float))[:, None, None]
        with np.errstate(invalid="ignore"):
            scores = np.nan_to_num(100 * metrics.without_each_block(right.astype(float)) / counts)
        estimates += np.moveaxis(np.concatenate([scores[:1], scores]), 0, -1) / null.domains
    return estimates


def by_seeds_alone(differences: np.ndarray) -> np.ndarray:
    """Return the sign that a t-test over seeds with Holm's correction gives each method."""
    steady = differences.std(1) < 1e-9  # then only the signs count
    p = np.full(len(differences), 2.0 ** (1 - differences.shape[1]))
    p[~steady] = ttest_1samp(differences[~steady], 0, axis=1).pvalue
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.where(p < statistics.LEVEL, np.sign(differences.mean(1)), 0)


def on_targets(null: Targets, gain: float, random: np.random.Generator) -> list[np.ndarray]:
    baseline, *others = estimates = accuracies(null, gain, random)
    size = null.samples * null.domains
    ours = [statistics.on_these_domains(one, baseline, size, len(others)).sign for one in others]
    return [np.array(ours), by_seeds_alone(estimates[1:, :, 0] - baseline[:, 0])]


def scores_by_domain(null: Domains, gain: float, random: np.random.Generator) -> np.ndarray:
    """Return methods x seeds x domains, with one domain more than the study has."""
    methods, seeds, domains = null.methods, null.seeds, null.domains + 1
    scores = 60 + null.difficulty * random.normal(size=domains)
    scores = scores + 2**0.5 * random.normal(size=(methods, 1, domains))
    scores = scores + 0.5**0.5 * random.normal(size=(methods, seeds, domains))
    scores[-1] += gain
    return scores


def on_domains(null: Domains, gain: float, random: np.random.Generator) -> list[np.ndarray]:
    """The targets are so large that their samples add no noise, which is the hardest case."""
    baseline, *others = scores = scores_by_domain(null, gain, random)[..., :-1]
    estimates = np.repeat(scores.mean(2)[..., None], statistics.WIDTH, -1)
    ours = []
    for one, estimate in zip(others, estimates[1:], strict=True):
        here = statistics.on_these_domains(estimate, estimates[0], 10**9, len(others))
        ours.append(statistics.at_a_new_domain(one - baseline, here).sign)
    return [np.array(ours), by_seeds_alone((scores[1:] - baseline).mean(2))]


def rates(null: Targets | Domains, trials: int, gain: float = 0) -> np.ndarray:
    """Return ours and the t-test's, in percent: of any claim, or with a gain, of finding that."""
    random, trial = np.random.default_rng(0), on_targets if type(null) is Targets else on_domains
    signs = np.array([trial(null, gain, random) for _ in range(trials)])
    return 100 * (signs[..., -1] > 0 if gain else signs.any(-1)).mean(0)


def choosing(null: Domains, trials: int) -> np.ndarray:
    """Return how often the range holds the next score, then the optimism of choosing and best."""
    random, found = np.random.default_rng(0), []
    for _ in range(trials):
        scores = scores_by_domain(null, 0, random)
        known, means = scores[..., :-1], scores[..., :-1].mean((1, 2))
        chosen = statistics.scores_of_choosing(known)
        low, high = statistics.range_at_a_new_domain(chosen)
        holds = low <= scores[means.argmax(), 0, -1] <= high
        found.append([100 * holds, chosen.mean() - means.mean(), means.max() - means.mean()])
    return np.mean(found, axis=0)


def nulls() -> dict[str, list[Targets | Domains]]:
    sizes = [(30, 3), (300, 3), (3000, 3), (30, 30), (300, 30)]
    kinds = {
        "steady 0.5": {},
        "steady 0.1": {"steady": 0.1},
        "groups of ten": {"steady": 0.1, "group": 10},
        "lucky seeds": {"steady": 0.1, "luck": 0.05},
    }
    found: dict[str, list[Targets | Domains]] = {
        name: [
            Targets(seeds, *size, methods=methods, **kind)
            for seeds, size, methods in product((3, 10), sizes, (2, 6))
        ]
        + [Targets(seeds, 3000, 30, **kind) for seeds in (3, 10)]
        for name, kind in kinds.items()
    }
    return found | {"new domain": [Domains(*n) for n in product((3, 10), (3, 4, 10, 30), (2, 6))]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    headers = ["null", "seeds", "samples", "domains", "methods", "false", "t-test"]
    lines = []
    for name, listed in nulls().items():
        for null in listed:
            size = null.seeds, getattr(null, "samples", ""), null.domains, null.methods
            lines.append([name, *size, *rates(null, trials), *rates(null, trials, GAIN)])
    print(tabulate(lines, [*headers, f"finds {GAIN} points", "t-test"], floatfmt=".1f"), "\n")
    equal = [Domains(*n) for n in product((3, 10), (3, 4, 10, 30), (2, 12), (0, 5))]
    headers = ["seeds", "domains", "methods", "difficulty", "range holds", "choosing", "best"]
    lines = [[*vars(null).values(), *choosing(null, trials)] for null in equal]
    print(tabulate(lines, headers, floatfmt=".1f"))


if __name__ == "__main__":
    main()
