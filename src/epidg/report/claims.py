"""Judge claims such as "Epi-FCR beats AGG", with the test that also marks the tables' cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from epidg.core.wording import join_with_and, plural
from epidg.plan.departures import departures
from epidg.report.measures import caveats_of, measures
from epidg.report.results import Results
from epidg.report.statistics import Comparison, ends
from epidg.report.table import Cell
from epidg.report.tables.captions import arithmetic
from epidg.report.tables.formats import markdown_grid, markdown_text
from epidg.settings import keyword
from epidg.study.papers import Claim, PublishedTable, published_tables
from epidg.study.specs import MethodSpec

NOT_RUN = "not run"
EXPLANATION = (
    "Differences are in percentage points, on these domains. Each 95% interval covers the seeds "
    "and the targets' samples, and is corrected for the study's number of methods. A claim is "
    "supported if all its intervals lie above zero, and contradicted if any lies below."
)


def verdict_of(comparison: Comparison | None) -> str:
    """Say whether one comparison supports a claim, contradicts it, or does neither."""
    if comparison is None:
        return NOT_RUN
    return {1: "supported", 0: "inconclusive", -1: "contradicted"}[comparison.sign]


@dataclass(frozen=True)
class Verdict:
    """A claim, with the comparisons that it was judged by."""

    text: str
    comparisons: dict[str, Comparison | None] = field(default_factory=dict)  # by their names
    caveat: str = ""
    source: str = ""  # the published table, if the claim is a paper's

    @property
    def verdict(self) -> str:
        """Return the verdict on the whole claim. One comparison is enough to contradict it."""
        outcomes = set(map(verdict_of, self.comparisons.values())) or {NOT_RUN}
        if "contradicted" in outcomes:
            return "contradicted"
        return outcomes.pop() if len(outcomes) == 1 else "inconclusive"

    @property
    def sentence(self) -> str:
        """Give the claim, its verdict and its differences with their intervals, in one sentence."""
        made = {name: test for name, test in self.comparisons.items() if test}
        if not made:
            return f"“{self.text}” has no verdict, because its runs have not finished."
        seeds = plural(min(test.seeds for test in made.values()), "seed")
        differences = [f"{test} for {name}" for name, test in made.items()]
        listed = join_with_and(differences, limit=len(differences))
        return f"“{self.text}” is {self.verdict}: with {seeds}, the difference is {listed}."

    def lines(self) -> list[list[str]]:
        """Return the name, the difference and the verdict of each comparison, as texts."""
        return [[name, str(t or ""), verdict_of(t)] for name, t in self.comparisons.items()]


def verdicts(results: Results) -> list[Verdict]:
    """Judge the study's own claims, and a paper's if this is the study that reproduces them."""
    return of_study(results) + of_papers(results)


def of_study(results: Results) -> list[Verdict]:
    """Judge the claims that the study's file lists."""
    return [_judge(results, claim) for claim in results.study.settings.claims]


def of_papers(results: Results) -> list[Verdict]:
    """Judge the claims of the published tables that this study reproduces."""
    return [
        _judge(results, claim, table, name)
        for name, (paper, table) in published_tables().items()
        if results.plan.name in paper.studies_of(table)
        for claim in table.claims
    ]


def _judge(
    results: Results, claim: Claim, table: PublishedTable | None = None, source: str = ""
) -> Verdict:
    """Make all the comparisons of one claim.

    For a paper's claim, `table` is the published table and `source` its name, like `irm/table1`.
    """
    columns = {column.key: column for column in results.plan.columns}
    measured = measures(results, claim.measure)
    comparisons, compared = {}, list[str]()
    pairs = [(better, other) for better, others in claim.beats.items() for other in others]
    for pair in pairs:
        name = " − ".join(columns[key].title if key in columns else key for key in pair)
        for aspect, cells in measured.items():
            better, other = (cells.get(key, Cell()) for key in pair)
            comparisons[name + aspect] = test = better.against(other, results.family)
            if test:
                compared += pair
    specs = [columns[key].spec for key in compared if key in columns]
    return Verdict(claim.text, comparisons, _caveat(results, claim, specs, table), source)


def _caveat(
    results: Results, claim: Claim, specs: list[MethodSpec], table: PublishedTable | None
) -> str:
    """Say what a reader must know about the compared methods before trusting the verdict."""
    if not specs:
        return ""
    parts = []
    if untuned := dict.fromkeys(spec.title for spec in specs if _is_untuned(spec)):
        parts.append(f"Untuned: {', '.join(untuned)}.")
    if table:
        reasons = [reason for spec in specs for reason in departures(results.plan, spec, table)]
        scored = {target for targets in results.plan.splits.values() for target in targets}
        if set(table.targets) - scored:
            reasons.append("only some targets")
        if reasons:
            parts.append(f"Not the paper's protocol: {'; '.join(dict.fromkeys(reasons))}.")
    parts += caveats_of(results, claim.measure)
    if any(key.endswith("/oracle") for key in claim.beats):
        parts.append("An oracle has been chosen on the target.")
    if table and (reduced := arithmetic(results.runs.values())):
        parts.append(f"Trained {reduced}.")
    return " ".join(parts)


def _is_untuned(spec: MethodSpec) -> bool:
    """Return True if a method runs with defaults that were not tuned for this data.

    That holds for a method marked as a `competitor`, if the study neither searches, copies nor
    gives any of its own settings. Beating such a method proves little.
    """
    given = set(map(keyword, spec.entry)) & spec.kind.Settings.model_fields.keys()
    return spec.kind.competitor and not (spec.search or spec.settings_from or given)


def markdown(judged: list[Verdict], titles: Sequence[str] = ()) -> str:
    """Return a Markdown page with each claim, its verdict and a table of its comparisons.

    All text is escaped, except for the LaTeX formulas inside the given `titles`.
    """
    parts = ["# Claims"]
    for verdict in judged:
        text, caveat = markdown_text(verdict.text), markdown_text(verdict.caveat, titles)
        lines = [[markdown_text(name, titles), *rest] for name, *rest in verdict.lines()]
        parts += [
            f"**{text}**: {verdict.verdict}. {caveat}".strip(),
            markdown_grid([["Comparison", "Difference [95%]", "Verdict"], *lines]),
        ]
    return "\n\n".join([*parts, EXPLANATION]) + "\n"


def listing(judged: list[Verdict]) -> pd.DataFrame:
    """Return `claims.csv`, which has a row for each comparison of each claim."""
    rows = []
    for claim in judged:
        for name, test in claim.comparisons.items():
            figures = [test and test.difference, *ends(test)]
            first = [claim.text, claim.verdict, name, verdict_of(test)]
            rows.append([*first, *figures, test.seeds if test else 0, claim.caveat])
    columns = "claim claim_verdict comparison verdict difference low high n caveat"
    return pd.DataFrame(rows, columns=columns.split())
