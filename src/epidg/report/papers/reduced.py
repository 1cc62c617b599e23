"""What the studies with a reduced protocol say about a paper's claims."""

from dataclasses import dataclass

from epidg.report import claims
from epidg.report.papers.grids import origin_of
from epidg.report.papers.runs import AllRuns
from epidg.study.papers import Paper


@dataclass(frozen=True)
class ReducedTest:
    """One reduced study's verdicts on the claims that it was written to test."""

    title: str
    about: str  # whose runs they are, and how the protocol is reduced
    verdicts: list[claims.Verdict]


def reduced_tests(paper: Paper, all_runs: AllRuns) -> list[ReducedTest]:
    """Judge the claims of each started study that reduces one of the paper's tables or figures."""
    differences: dict[str, str] = {}
    for exhibit in paper.contents:
        for study, how in exhibit.reduced.items():
            differences.setdefault(study, how)
    return [
        ReducedTest(
            runs.results.study.title,
            f"{origin_of(runs)}. The protocol is reduced: {how}.",
            verdicts,
        )
        for study, how in differences.items()
        for runs in all_runs.of([study])
        if (verdicts := claims.of_study(runs.results))
    ]
