"""`epidg new`: write a study of the user's data, and say how the data was read."""

from collections import defaultdict
from pathlib import Path

from epidg.core.wording import join_truncated, plural
from epidg.data.cures import IN_THE_STUDY
from epidg.data.read_report import BY_THE_STUDY, ReadReport
from epidg.data.readers.proposal import Proposal
from epidg.metrics import TITLES, TOO_FEW
from epidg.plan import new_study
from epidg.plan.plan import Plan

_MOST_NAMED = 30  # columns in one line. The study's file names them all.


def write_study(
    name: str, path: Path, label: str = "", domain: str = "", encoding: str = "auto"
) -> None:
    """Write a study of the data at `path`, and print how the data was read."""
    plan, proposal = new_study.write(name, path, label, domain, encoding)
    file = plan.study.file
    print(*_account(plan, proposal), sep="\n")
    print(f"Wrote {file}, with {plural(len(plan.runs), 'run')}. Check it, then: epidg run {name}")


def _account(plan: Plan, proposal: Proposal) -> list[str]:
    """Return the lines that `epidg new` prints to tell the user how their data was read.

    They name the domains, the columns and rows that were left out and why, and the feature columns
    that the user should check.
    """
    domains, report = list(plan.data.digests), ReadReport.from_json(plan.data.read_report)
    if proposal.left_out:  # the study now ignores them, which is not the reason
        report.left_out.pop(BY_THE_STUDY, None)
    for column, reason in proposal.left_out.items():
        report.leave_out(reason, [f"column {column}"])
    for reason, items in report.left_out.items():  # every column is named, but not every row
        if not items[0].startswith("column "):
            report.left_out[reason] = [join_truncated(items, 3)]
    report.doubts = {}
    for column, doubt in proposal.doubts.items():
        report.doubts.setdefault(doubt, []).append(column)
    lines = [
        f"{plural(len(domains), 'domain')}: {join_truncated(domains, 8)}.",
        *report.lines(_MOST_NAMED),
    ]
    columns_by_marks = defaultdict(list)
    for column, marks in proposal.missing.items():
        columns_by_marks[join_truncated(marks)].append(column)
    for listed, columns in columns_by_marks.items():
        lines.append(f"Taken as a gap: {listed}, in {join_truncated(columns, _MOST_NAMED)}.")
    if tiny := [domain for domain in domains if domain not in plan.domains]:
        lines.append(f"Left out, with under {TOO_FEW} samples each: {join_truncated(tiny, 10)}.")
    lines.append(_unscored(plan, report.roles.get("group", [""])[0]))
    if plan.metric != "accuracy":
        lines.append(f"The classes are very unequal, so the metric is {TITLES[plan.metric]}.")
    if (scaling := plan.study.network.scaling) != "standard":
        lines.append(f"The features are mostly zeros, so their scaling is {scaling}.")
    return lines


def _unscored(plan: Plan, group: str) -> str:
    """Say how many samples will not be scored, because another domain has them or their group."""
    pairs = [(sources, target) for sources, targets in plan.splits.items() for target in targets]
    unscored = sum(len(plan.data.seen_in(sources, target)) for sources, target in pairs)
    if not unscored:
        return "No sample is in two domains, so none is left unscored."
    samples = sum(sum(plan.data.counts[target].values()) for _, target in pairs)
    start = (
        f"{unscored:,} of the {samples:,} samples will not be scored, because another domain has"
    )
    if not group:
        return f"{start} a copy of them."
    return (
        f"{start} the same {group} or a copy of them. If each domain numbers its own {group}, set "
        f"`groups_span_domains: false` {IN_THE_STUDY}."
    )
