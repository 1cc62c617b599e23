"""The jobs that a study still needs. A finished run has none, so Snakemake never sees it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import ceil

from epidg.data.benchmark import Benchmark
from epidg.project import Config
from epidg.resources import DEFAULTS, Resources
from epidg.runs.plan import Plan, Run
from epidg.runs.work import Work, unprepared, work_of
from epidg.training import devices

_MAX_PACKED = 50
_MAX_ALONE = 200  # long runs of a study on one machine. Snakemake takes 5 ms to plan each.


@dataclass(frozen=True)
class Machine:
    cores: int
    gpus: int  # that Snakemake hands out. A cluster's scheduler hands out its own.
    device: str
    cluster: bool = False
    resources: Resources = Resources()
    jobs_per_gpu: int = 1

    @classmethod
    def here(cls, cores: int, config: Config) -> "Machine":
        device = devices.choose(config.device)
        gpus = {"cuda": len(devices.visible_gpus()), "mps": 1, "cpu": 0}[device]
        sharers = config.jobs_per_gpu if device == "cuda" else 1
        return cls(cores, gpus, device, False, config.resources, sharers)

    def slots(self, training: list["Job"]) -> int:
        """How many of these jobs run at a time."""
        by_cores = max(1, self.cores // max((job.threads for job in training), default=1))
        on_each = self.jobs_per_gpu if all(job.shares for job in training) else 1
        return min(by_cores, self.gpus * on_each or by_cores)


@dataclass
class Job:
    study: str
    rule: str
    number: int = 0
    after: list[str] = field(default_factory=list)  # keys of the jobs that it waits for
    threads: int = 1
    gpu: int = 0
    runs: list[str] = field(default_factory=list)
    inputs: list[tuple[str, str]] = field(default_factory=list)  # a network's key and a domain
    force: bool = False
    mem_mb: int = 0
    minutes: int = 0
    shares: bool = False  # its GPU, with other small jobs

    @property
    def key(self) -> str:
        return job_key(self.study, self.rule, self.number)


def job_key(study: str, rule: str, number: int | str = 0) -> str:
    return f"{study}/{rule}-{number}"


def jobs_for(
    plan: Plan, machine: Machine, forced: Collection[str] = (), held: Collection[str] = ()
) -> list[Job]:
    """`forced` holds the rules named by --forcerun, and `held` the runs to leave alone."""
    work, redo = work_of(plan, forced, held), bool({"train", "evaluate"} & set(forced))
    jobs = _data_jobs(plan, machine, work)
    ready = [job.key for job in jobs]
    packs = _packs(plan, work.to_score, machine)
    trainers = {
        run.id: job_key(plan.name, "train", number)
        for number, pack in enumerate(packs)
        for run in pack
        if run.id in work.to_train
    }
    for number, pack in enumerate(packs):
        ids, large = [run.id for run in pack], any(map(_is_large, pack))
        # Small networks always get one thread: more would gain little, and change their bytes.
        sharers = 2 * machine.gpus or len(packs)
        share = DEFAULTS["train"]["threads"] if machine.cluster else machine.cores // sharers
        threads = max(1, share) if _is_large(pack[0]) else 1
        if trained := [id for id in ids if id in trainers]:
            gpu = int(machine.device != "cpu")
            force = "train" in forced
            jobs.append(Job(plan.name, "train", number, ready, threads, gpu, trained, force=force))
            jobs[-1].shares = machine.jobs_per_gpu > 1 and not large
        partners = [e.partner.id for id in ids for e in plan.evaluations_of[id] if e.partner]
        after = ready + sorted({trainers[id] for id in ids + partners if id in trainers})
        jobs.append(Job(plan.name, "evaluate", number, after, threads, 0, ids, force=redo))
    return [_with_resources(job, plan, machine) for job in jobs]


def _is_large(run: Run) -> bool:
    return run.column.network.large and not run.column.network.frozen


def _with_resources(job: Job, plan: Plan, machine: Machine) -> Job:
    """A study's own request comes before the project's."""
    if job.rule not in DEFAULTS:
        return job
    asked = dict(DEFAULTS[job.rule]) | ({"threads": job.threads} if job.runs else {})
    for resources in (machine.resources, plan.study.settings.resources):
        asked |= getattr(resources, job.rule).changed()
    job.mem_mb, job.minutes = asked["mem_mb"], asked["minutes"]
    job.gpu = asked.get("gpu", job.gpu) if machine.device != "cpu" else 0
    if machine.cluster:  # on one machine, the jobs share the cores that there are
        job.threads = asked["threads"]
    return job


def _data_jobs(plan: Plan, machine: Machine, work: Work) -> list[Job]:
    inputs = list(work.inputs.values())
    to_prepare = unprepared(plan, inputs)
    to_extract = any(n.frozen and not plan.has_inputs(n, domain) for n, domain in inputs)
    needs_weights = work.to_train or to_extract or plan.study.is_transfer
    weights = {plan.pretrained(network) for network, _ in inputs} if needs_weights else ()
    has_files = isinstance(plan.dataset, Benchmark) and bool(plan.dataset.entry.files)
    wanted = {
        "download": (to_prepare and has_files)
        or work.to_pull
        or any(w and not w.exists() for w in weights),
        "prepare": to_prepare,
        "features": to_extract,
    }
    jobs: list[Job] = []
    for rule in (rule for rule, needed in wanted.items() if needed):
        threads = 1 if rule == "download" else min(16, machine.cores)
        gpu = int(rule == "features" and machine.device != "cpu")
        after = [job.key for job in jobs]
        runs = work.to_pull if rule == "download" else []
        jobs.append(Job(plan.name, rule, 0, after, threads, gpu, runs, list(work.inputs)))
    return jobs


def _packs(plan: Plan, runs: list[Run], machine: Machine) -> list[list[Run]]:
    """Starting a process costs more than a short run, so those share one."""
    if chosen := plan.study.settings.runs_per_job:
        return _dealt(runs, ceil(len(runs) / chosen))
    short = [run for run in runs if run.column.network.is_short]
    long = [run for run in runs if not run.column.network.is_short]
    if machine.cluster or len(long) <= _MAX_ALONE:
        return [[run] for run in long] + _packed(short, machine)
    large = [run for run in long if _is_large(run)]
    small = [run for run in long if not _is_large(run)]
    return [pack for kind in (large, small, short) for pack in _packed(kind, machine)]


def _packed(runs: list[Run], machine: Machine) -> list[list[Run]]:
    count = ceil(len(runs) / _MAX_PACKED)
    if runs and not machine.cluster:  # there, each job waits in a queue
        on_each = 1 if _is_large(runs[0]) else machine.jobs_per_gpu
        workers = min(machine.cores, machine.gpus * on_each or machine.cores)
        count = min(len(runs), ceil(count / workers) * workers)
    return _dealt(runs, count)


def _dealt(runs: list[Run], count: int) -> list[list[Run]]:
    """Like cards, so that each pack gets its share of the slow methods."""
    return [runs[start::count] for start in range(count)]
