"""What is left to do for a plan, according to its records."""

from collections.abc import Collection
from dataclasses import dataclass, field

from epidg.networks import NetworkSettings
from epidg.runs.plan import Plan, Run
from epidg.runs.records import Records

Inputs = list[tuple[NetworkSettings, str]]  # a network, and a domain that it reads


@dataclass(frozen=True)
class Work:
    to_train: set[str]
    to_score: list[Run]
    inputs: dict[tuple[str, str], tuple[NetworkSettings, str]]  # by network key and domain
    to_pull: list[str] = field(default_factory=list)  # models that DVC tracks and scoring needs


def work_of(plan: Plan, forced: Collection[str] = (), held: Collection[str] = ()) -> Work:
    """`forced` holds the rules named by --forcerun, and `held` the runs to leave alone."""
    records = Records(plan)
    runs = list(plan.runs.values()) if {"train", "evaluate"} & set(forced) else records.unfinished()
    if held:
        waiting = {
            *held,
            *(e.run.id for e in plan.evaluations if e.partner and e.partner.id in held),
        }
        runs = [run for run in runs if run.id not in waiting]
    partners = [e.partner for run in runs for e in plan.evaluations_of[run.id] if e.partner]
    # A finished run can do without its weights, until there is something new to score.
    absent = {run.id for run in runs + partners if "train" in forced or not records.has_model(run)}
    to_pull = {id for id in absent if "train" not in forced and records.is_tracked(plan.runs[id])}
    to_train = absent - to_pull
    wanted = to_train | {run.id for run in runs}
    to_score = [run for run in plan.runs.values() if run.id in wanted]
    inputs = {
        (run.column.network_key, domain): (run.column.network, domain)
        for run in to_score
        for domains in [
            run.sources * (run.id in to_train),
            *(e.reads for e in plan.evaluations_of[run.id]),
        ]
        for domain in domains
    }
    return Work(to_train, to_score, inputs, sorted(to_pull))


def unprepared(plan: Plan, inputs: Inputs) -> Inputs:
    return [i for i in inputs if unprepared_draws(plan, *i)]


def unprepared_draws(plan: Plan, network: NetworkSettings, domain: str) -> list[int]:
    return [
        draw
        for draw in plan.draws
        if not plan.inputs(network, domain, draw).exists()
        and not plan.prepared(network, domain, draw).exists()
    ]


def targets_at_hand(plan: Plan) -> str:
    """The way out, as a sentence, when the sources and only some targets are on disk."""
    there = [domain for domain in plan.domains if not plan.dataset.missing([domain])]
    sources = {source for split in plan.splits for source in split}
    targets = [domain for domain in there if domain not in sources]
    if not targets or there == plan.domains or not sources <= set(there):
        return ""
    return f" To score only what is on disk, write `targets: [{', '.join(targets)}]` in the study."


def domains_to_prepare(plan: Plan) -> list[str]:
    absent = {domain for _, domain in unprepared(plan, list(work_of(plan).inputs.values()))}
    return [domain for domain in plan.domains if domain in absent]
