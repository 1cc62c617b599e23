"""A verdict on each claim, from the paired difference over seeds and its 95% interval."""

from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean, stdev

from epidg.report import significance
from epidg.report.captions import arithmetic
from epidg.report.measures import measures
from epidg.report.published import departures
from epidg.report.results import Results
from epidg.report.table import LEVEL
from epidg.runs.papers import Claim, PublishedTable, published_tables

SUPPORTED, CONTRADICTED, INCONCLUSIVE, NOT_RUN = (
    "supported",
    "contradicted",
    "inconclusive",
    "not run",
)

EXPLANATION = (
    "Differences are in percentage points, paired by seed after averaging over that seed's "
    "targets, which are not independent samples. The 95% interval (Student's t) covers seed noise "
    "only: not other data, other targets or other settings. A claim is supported if all its "
    "intervals lie above zero, and contradicted if any lies below; they are not corrected for "
    "their number. Differences that are all equal have no interval, and only their signs count."
)
_NO_COMMON_START = (
    "This is easily won: without pretrained weights in common, the baseline's modules have no "
    "reason to fit another network's at all."
)


@dataclass(frozen=True)
class Comparison:
    name: str
    differences: list[float]  # one for each seed that both sides have finished
    untuned: list[str] = field(default_factory=list)

    @property
    def mean(self) -> float | None:
        return fmean(self.differences) if self.differences else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if (n := len(self.differences)) < 2 or significance.all_equal(self.differences):
            return None
        from scipy.special import stdtrit

        half = float(stdtrit(n - 1, 0.975)) * stdev(self.differences) / sqrt(n)
        return fmean(self.differences) - half, fmean(self.differences) + half

    @property
    def verdict(self) -> str:
        if not self.differences:
            return NOT_RUN
        if significance.p_value(self.differences) >= LEVEL:  # the tables' test, uncorrected
            return INCONCLUSIVE
        return SUPPORTED if fmean(self.differences) > 0 else CONTRADICTED

    def __str__(self) -> str:
        if self.mean is None:
            return ""
        interval = "[{:+z.1f}, {:+z.1f}]".format(*self.interval) if self.interval else "no interval"
        return f"{self.mean:+z.1f} {interval}, n = {len(self.differences)}"


@dataclass(frozen=True)
class Verdict:
    text: str
    comparisons: list[Comparison] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)
    source: str = ""  # the published table, if the claim is a paper's
    remark: str = ""

    @property
    def verdict(self) -> str:
        found = {comparison.verdict for comparison in self.comparisons} or {NOT_RUN}
        if CONTRADICTED in found:
            return CONTRADICTED
        return found.pop() if len(found) == 1 else INCONCLUSIVE

    @property
    def caveat(self) -> str:
        if self.verdict == NOT_RUN:
            return ""
        untuned = dict.fromkeys(t for c in self.comparisons if c.differences for t in c.untuned)
        parts = [f"Untuned: {', '.join(untuned)}."] if untuned else []
        if self.departures:
            parts.append(f"Not the paper's protocol: {'; '.join(self.departures)}.")
        return " ".join([*parts, self.remark]).strip()


def verdicts(results: Results) -> list[Verdict]:
    """On the study's own claims, and on a paper's if this is the study that reproduces them."""
    found = [judge(results, claim) for claim in results.study.settings.claims]
    for name, (_, table) in published_tables().items():
        if table.study == results.plan.name:
            found += [judge(results, claim, table, name) for claim in table.claims]
    return found


def judge(
    results: Results, claim: Claim, table: PublishedTable | None = None, source: str = ""
) -> Verdict:
    headings = {heading.key: heading for heading in results.plan.headings}
    measured = list(measures(results, claim.measure))
    comparisons, reasons = [], []
    for better, others in claim.beats.items():
        for other in others:
            involved = [headings[key] for key in (better, other) if key in headings]
            name = " − ".join(
                headings[key].title if key in headings else key for key in (better, other)
            )
            untuned = [
                h.spec.title for h in involved if h.spec.kind.competitor and not h.spec.search
            ]
            for aspect, values in measured:
                seeds = values[better].keys() & values[other].keys()
                differences = [values[better][seed] - values[other][seed] for seed in sorted(seeds)]
                comparisons.append(Comparison(name + aspect, differences, untuned))
            if table:
                reasons += [r for h in involved for r in departures(results.plan, h.spec, table)]
    scored = {target for targets in results.plan.splits.values() for target in targets}
    reasons += ["only some targets"] if table and set(table.targets) - scored else []
    network = results.study.network
    from_scratch = claim.measure == "routing" and (network.weights == "none" or network.frozen)
    remark = _NO_COMMON_START if from_scratch else ""
    if any(key.endswith("/oracle") for key in claim.beats):
        remark += " An oracle column has been chosen on the target."
    if table and (reduced := arithmetic(results.runs.values())):
        remark += f" Trained {reduced}."
    return Verdict(claim.text, comparisons, list(dict.fromkeys(reasons)), source, remark)
