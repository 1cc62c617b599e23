"""The jobs that a study still needs. A finished run has none, so Snakemake never sees it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import ceil

from epidg.data.benchmark import Benchmark
from epidg.runs import stages
from epidg.runs.plan import Plan, Run
from epidg.runs.records import Records

_MAX_PACKED = 50


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int  # that Snakemake hands out. A cluster's scheduler hands out its own.
    device: str
    cluster: bool = False


@dataclass
class Job:
    study: str
    rule: str
    number: int = 0
    after: list[str] = field(default_factory=list)  # keys of the jobs that it waits for
    threads: int = 1
    gpu: int = 0
    runs: dict[str, int] = field(default_factory=dict)  # their steps, by id
    inputs: list[tuple[str, str]] = field(default_factory=list)  # a column's label and a domain
    force: bool = False

    @property
    def key(self) -> str:
        return job_key(self.study, self.rule, self.number)


def job_key(study: str, rule: str, number: int | str = 0) -> str:
    return f"{study}/{rule}-{number}"


def jobs_for(plan: Plan, machine: Machine, forced: Collection[str] = ()) -> list[Job]:
    """`forced` holds the rules named by --forcerun."""
    records = Records(plan)
    redo = "train" in forced or "evaluate" in forced
    to_score = list(plan.runs.values()) if redo else records.unfinished()
    to_train = {
        run.id
        for run in to_score
        if "train" in forced or records.needs_training(run) or not records.weights(run).exists()
    }
    jobs = _data_jobs(plan, machine, to_score, to_train)
    ready = [job.key for job in jobs]
    packs = _packs(plan, to_score, machine)
    for number, pack in enumerate(packs):
        network = pack[0].column.network
        # Small networks always get one thread: more would gain little, and change their bytes.
        sharers = 2 * machine.gpus or len(packs)
        threads = max(1, machine.cores // sharers) if network.large and not network.frozen else 1
        steps = {run.id: run.column.train.steps for run in pack}
        after = ready
        if trained := {id: count for id, count in steps.items() if id in to_train}:
            gpu = int(machine.device != "cpu")
            jobs.append(Job(plan.name, "train", number, ready, threads, gpu, trained, force=redo))
            after = [*ready, jobs[-1].key]
        jobs.append(Job(plan.name, "evaluate", number, after, threads, 0, steps, force=redo))
    return jobs


def _data_jobs(plan: Plan, machine: Machine, to_score: list[Run], to_train: set[str]) -> list[Job]:
    networks = {
        (run.column.label, domain): run.column.network
        for run in to_score
        for domain in (run.sources if run.id in to_train else ())
        + tuple(evaluation.target for evaluation in plan.evaluations_of[run.id])
    }
    inputs = [(network, domain) for (_, domain), network in networks.items()]
    unprepared = stages.unprepared(plan, inputs)
    to_extract = any(n.frozen and not plan.inputs(n, domain).exists() for n, domain in inputs)
    weights = {plan.pretrained(network) for network, _ in inputs} if to_train or to_extract else ()
    has_files = isinstance(plan.dataset, Benchmark) and bool(plan.dataset.entry.files)
    wanted = {
        "download": (unprepared and has_files) or any(w and not w.exists() for w in weights),
        "prepare": unprepared,
        "features": to_extract,
    }
    jobs: list[Job] = []
    for rule in (rule for rule, needed in wanted.items() if needed):
        threads = 1 if rule == "download" else min(16, machine.cores)
        gpu = int(rule == "features" and machine.device != "cpu")
        after = [job.key for job in jobs]
        jobs.append(Job(plan.name, rule, 0, after, threads, gpu, inputs=list(networks)))
    return jobs


def _packs(plan: Plan, runs: list[Run], machine: Machine) -> list[list[Run]]:
    """Starting a process costs more than a short run, so those share one."""
    chosen = plan.study.settings.runs_per_job
    short = [run for run in runs if chosen or run.column.network.is_short]
    alone = [[run] for run in runs if not (chosen or run.column.network.is_short)]
    workers = machine.gpus or machine.cores
    count = ceil(len(short) / (chosen or _MAX_PACKED))
    if short and not chosen:
        count = min(len(short), ceil(count / workers) * workers)
    # Dealt like cards, so that each pack gets its share of the slow methods.
    return alone + [short[start::count] for start in range(count)]
