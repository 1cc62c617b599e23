"""The time, memory and disk that a study's remaining jobs will take on this machine."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from statistics import fmean

import torch

from epidg.checks.estimate import timing
from epidg.checks.estimate.sizes import Sizes
from epidg.core.files import fingerprint
from epidg.core.own_code import user_traceback
from epidg.core.progress import Progress, silent
from epidg.core.wording import join_truncated
from epidg.data.samples import form_of
from epidg.errors import UserError
from epidg.evaluation.scorer import Analysis
from epidg.methods import METHODS
from epidg.networks import NetworkSettings
from epidg.plan.runs import Evaluation, Run
from epidg.records.disk import files_to_download, sample_bytes
from epidg.records.pending import Work
from epidg.study.specs import MethodSpec
from epidg.training import devices
from epidg.training.inputs import loader
from epidg.training.settings import TrainSettings
from epidg.workflow import faults, packs, resources
from epidg.workflow.resources import JobResources, Machine

PROCESS = 0.5e9  # bytes that a job holds before it has any tensor
SLACK = 1.4  # the memory that the allocator holds, divided by that of the tensors
# A launch does not run a user's method just to time it, if all its runs have fewer steps than this.
FEW_STEPS = 1000
RECORD_BYTES, REPORT_BYTES = 6e3, 1e6  # of one record or score, and of a study's tables and page

TimedJob = tuple[JobResources, float]  # what a job asks for, and its seconds


@dataclass(frozen=True)
class Overheads:
    """The seconds that the work around the steps takes, where `timing.slowness()` is 1."""

    start_up: float = 4.0  # a launch's imports and planning
    page: float = 3.0  # the report's page, which a launch writes once
    tables: float = 1.8  # a study's tables and figures
    job: float = 0.15  # scheduling a job and starting its process
    run: float = 0.1  # loading a run's data, and storing its model and record
    score: float = 0.03  # loading a model, and storing its predictions and score
    image: float = 0.002  # decoding one image, if none is on disk to be timed
    compared: float = 0.00015  # looking at one image of a benchmark for copies, in each score


OVERHEADS = Overheads()


@dataclass
class Column:
    """What the remaining runs of one column of the table will take."""

    seconds: list[float] = field(default_factory=list)  # of each run
    memory: float = 0  # the most bytes that one of them holds
    untimed: str = ""  # why it could not be timed, if it could not


class Estimate:
    """Times a few steps of each method, and adds them up over the jobs that are left."""

    def __init__(
        self,
        work: Work,
        sizes: Sizes,
        machine: Machine,
        progress: Progress = silent,
        budget: float = math.inf,
    ) -> None:
        """Estimate the time, memory and disk space of `work`, by timing steps of each method.

        `budget` is the seconds to spend on timing. Once it is spent, a method gets the mean step
        time of those that were timed with the same network. With any budget, the baseline AGG is
        timed in place of a user's own method that has few steps to take and a small network.
        """
        self._work, self._plan, self._sizes = work, work.plan, sizes
        self._machine, self._progress = machine, progress
        self._deadline = time.monotonic() + budget
        self._slowness = timing.slowness()
        self._costs: dict[str, timing.Cost | None] = {}  # by column
        self._timed_by_network: dict[str, list[timing.Cost]] = {}
        self._backbones: dict[str, timing.BackboneCost] = {}
        self._decoding: dict[int, float] = {}  # seconds for one image, by the size that it gets
        self.columns: dict[str, Column] = {}  # by label
        self.downloads = files_to_download(work)  # bytes, by path
        self.stores: dict[Path, float] = {}  # bytes of prepared data and features, by path
        self.models, self.records = 0.0, REPORT_BYTES  # bytes

        groups = [g for g in packs.groups_of(work, machine) if any(map(work.needs_model, g))]
        training = [resources.for_training(work, machine, group) for group in groups]
        threads = torch.get_num_threads()
        try:
            stages = [self._data_jobs(), list(map(self._training_job, groups, training))]
            stages[-1] += self._scoring_jobs()
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)
        self.start_up = self._slowness * OVERHEADS.start_up  # seconds before a launch's first job
        self.page = self._slowness * OVERHEADS.page  # seconds after its last study has ended
        self.seconds = self._slowness * OVERHEADS.tables  # of the study's own jobs
        self.seconds += sum(map(self._seconds_side_by_side, stages))
        self.models += sum(backbone.model for backbone in self._backbones.values())  # stored once
        self.at_once = min(len(training), resources.at_once(training, machine))
        largest = max((cost.checkpoint for cost in self._costs.values() if cost), default=0)
        self.checkpoints = self.at_once * largest  # bytes, if the runs are long enough to save any
        self.memory = max((column.memory for column in self.columns.values()), default=0)

    @property
    def data(self) -> float:
        """Return the bytes of the prepared data and features that are yet to be written."""
        return sum(self.stores.values())

    @property
    def longest_run(self) -> float:
        """Return the seconds of the longest run."""
        return max(chain([0.0], *(column.seconds for column in self.columns.values())))

    def _seconds_side_by_side(self, jobs: list[TimedJob]) -> float:
        """Return how long these jobs take when they share the machine's cores and GPUs."""
        start = self._slowness * OVERHEADS.job
        on_cores = sum((start + seconds) * demand.threads for demand, seconds in jobs)
        on_gpus = sum(seconds for demand, seconds in jobs if demand.gpu_slots)
        longest = max((seconds for _, seconds in jobs), default=0)
        return max(on_cores / self._machine.cores, on_gpus / max(1, self._machine.gpus), longest)

    def _data_jobs(self) -> list[TimedJob]:
        """Return the resources and the estimated seconds of each job that prepares data.

        Such a job decodes a domain's samples, or computes a frozen network's features of them. The
        size of what it will write is added to `stores`.
        """
        plan, jobs = self._plan, []
        demand = resources.for_features(plan, self._machine)
        devices.configure_cpu(demand.threads)
        for needed in self._work.inputs:
            network, samples = plan.networks[needed.network_key], self._sizes.total(needed.domain)
            if needed.needs_preparing and needed.prepared not in self.stores:
                each = sample_bytes(plan, network, self._sizes.width)
                self.stores[needed.prepared] = samples * each
                seconds = samples * self._seconds_to_decode(network)
                preparing = resources.for_preparing(plan, self._machine)
                jobs.append((preparing, seconds / preparing.threads))
            if network.frozen and not (needed.store in self.stores or needed.store.exists()):
                backbone = self._backbone(network, demand)
                self.stores[needed.store] = samples * _stored_bytes((backbone.width,))
                jobs.append((demand, samples * backbone.seconds))
        return jobs

    def _seconds_to_decode(self, network: NetworkSettings) -> float:
        """Return the seconds to decode one image for this network, or 0 if there are no images."""
        plan = self._plan
        if plan.data.kind != "images":
            return 0
        if network.image_size not in self._decoding:
            self._decoding[network.image_size] = self._slowness * OVERHEADS.image
            smallest = min(plan.domains, key=lambda domain: self._sizes.total(domain) or math.inf)
            with suppress(UserError):  # the data may have yet to be downloaded or unpacked
                seconds = timing.of_decoding(plan.dataset, smallest, network)
                self._decoding[network.image_size] = seconds
        return self._decoding[network.image_size]

    def _training_job(self, runs: list[Run], demand: JobResources) -> TimedJob:
        """Return `demand` and the estimated seconds of the job that trains or copies these runs.

        `demand` is the cores and GPUs that the job asks for. The sizes of the runs' models and
        records are added to the estimate of disk space.
        """
        devices.configure_cpu(demand.threads)
        records, seconds = self._work.records, 0.0
        for run in filter(self._work.needs_model, runs):
            seconds += self._slowness * OVERHEADS.run
            self.records += RECORD_BYTES
            if not (cost := self._cost(run, demand)):
                continue
            if not (records.is_spare(run) or records.weights(run).exists()):
                self.models += cost.model
            if run.id in self._work.to_train and not run.members:
                of_run = self._training_seconds(run, cost) * (1 - self._share_done(run))
                self.columns[run.spec.label].seconds.append(of_run)
                seconds += of_run
        return demand, seconds

    def _training_seconds(self, run: Run, cost: timing.Cost) -> float:
        """Return the seconds of all of a run's steps and validations, or of its fitting."""
        spec, train = run.spec, run.spec.train
        if spec.kind.fits_once:
            return cost.fit
        per_sample = train.steps * cost.step + spec.settings.earlier_steps * cost.pretrain_step
        batch = sum(self._batch(train, source) for source in run.sources)
        validated = sum(self._sizes.part(source, "val") for source in run.sources)
        validations = math.ceil(train.steps / train.validate_every)
        return per_sample * batch + cost.validation * validated * validations

    def _share_done(self, run: Run) -> float:
        """Return the share of a run's steps that are done, according to its checkpoint."""
        earlier = run.spec.settings.earlier_steps
        with suppress(Exception):  # if there is none, or it is damaged, the run starts again
            state = torch.load(self._work.records.checkpoint(run), "cpu", mmap=True)
            return float(earlier + state["done"]) / (earlier + run.spec.train.steps)
        return 0

    def _batch(self, train: TrainSettings, source: str) -> int:
        """Return the number of samples that one source gives to each step."""
        if train.batches == "full":
            return self._sizes.part(source, "train")
        return train.batch_per_domain

    def _scoring_jobs(self) -> list[TimedJob]:
        """Return the resources and the estimated seconds of each job that will score models."""
        work, jobs = self._work, []
        is_packed = packs.needs_packs(work, self._machine)
        for group in packs.groups_of(work, self._machine):
            scores = [evaluation for run in group for evaluation in work.to_score[run.id]]
            for job in [scores] if is_packed and scores else [[score] for score in scores]:
                demand = resources.for_scoring(work, self._machine, job)
                devices.configure_cpu(demand.threads)
                jobs.append((demand, sum(self._scoring(score, demand) for score in job)))
        return jobs

    def _scoring(self, evaluation: Evaluation, demand: JobResources) -> float:
        """Return the estimated seconds to score one model on one target domain.

        The sizes of the score's record and predictions are added to the estimate of disk space.
        """
        target, seconds = evaluation.target, self._slowness * OVERHEADS.score
        scored = self._sizes.total(target)
        if self._plan.protocol.shares_classes:
            scored = self._sizes.part(target, "test") or scored
        probabilities = min(100, self._sizes.classes.get(target, 0))
        self.records += RECORD_BYTES + scored * (8 + 5 * probabilities)
        if self._work.computes(evaluation) and (cost := self._cost(evaluation.run, demand)):
            seconds += scored * (cost.validation if demand.gpu_slots else cost.scoring)
            if self._plan.data.kind == "images" and not self._plan.data.read_report:
                images = sum(map(self._sizes.total, {target, *evaluation.run.sources}))
                seconds += images * self._slowness * OVERHEADS.compared
        return seconds

    def _cost(self, run: Run, demand: JobResources) -> timing.Cost | None:
        """Return the time, memory and file sizes of the run's method, or None if timing it fails.

        Each method of the study is timed once, and all its runs share the result.
        """
        label = run.spec.label
        if label not in self._costs:
            spec, column = self._plan.study.by_label[label], Column()
            self._progress(f"timing {label}", len(self._costs), len(self._plan.study.specs))
            self.columns[label], self._costs[label], spec = column, None, spec.member or spec
            try:
                cost = self._costs[label] = self._timed_or_assumed(spec, demand)
            except Exception as error:  # a run would fail too, and say more
                column.untimed = faults.explain(error) or user_traceback(error) or f"{error!r:.200}"
                return None
            rows = sum(self._sizes.part(source, "train") for source in run.sources)
            data = rows * _stored_bytes(self._input_shape(spec.network, demand))
            column.memory = PROCESS + SLACK * cost.memory
            if loader.fits(data, self._device(demand)):
                column.memory += data
        return self._costs[label]

    def _timed_or_assumed(self, spec: MethodSpec, demand: JobResources) -> timing.Cost:
        """Return a method's time, memory and file sizes, as measured or else as guessed.

        Once the time allowed for measuring is spent, the guess is taken from the methods that were
        measured with the same network, if there are any.
        """
        if spec.kind.fits_once:
            return self._timed(spec, demand)
        others = self._timed_by_network.setdefault(spec.network_key, [])
        if others and time.monotonic() > self._deadline:
            step = fmean(cost.step for cost in others)
            return replace(others[0], step=step, pretrain_step=step)
        runs = sum(self._plan.runs[run].spec.label == spec.label for run in self._work.to_train)
        is_brief = runs * spec.train.steps < FEW_STEPS and not spec.network.trains_large
        if spec.own and is_brief and self._deadline < math.inf:
            spec = replace(spec, method="agg", own=None, settings=METHODS["agg"].Settings())
        others.append(self._timed(spec, demand))
        return others[-1]

    def _timed(self, spec: MethodSpec, demand: JobResources) -> timing.Cost:
        """Train a method briefly on random samples, and return its time, memory and file sizes.

        It gets as many source domains as the study's largest set of sources has.
        """
        network, sources = spec.network, max(self._plan.splits, key=len)
        classes = [self._sizes.classes[source] for source in sources]
        heads = [max(classes)] if self._plan.protocol.shares_classes else classes
        largest = max(1, *(self._batch(spec.train, source) for source in sources))
        train = spec.train.model_copy(update={"batch_per_domain": largest})
        method = spec.kind, spec.settings, network, train
        data = self._input_shape(network, demand), heads, len(sources)
        part = "train" if spec.kind.fits_once else "val"
        rows = round(fmean(self._sizes.part(d, part) for d in set(chain(*self._plan.splits))))
        measure = timing.of_fit if spec.kind.fits_once else timing.of_run
        return measure(*method, *data, self._device(demand), rows)

    def _backbone(self, network: NetworkSettings, demand: JobResources) -> timing.BackboneCost:
        """Return a frozen network's seconds for one sample, number of features and file size.

        The network is timed only once, even if several methods use it.
        """
        if (key := fingerprint(network.backbone_identity())) not in self._backbones:
            self._progress(f"timing {network.name}", 0, 0)
            shape = self._plan.data.input_shape(network, self._sizes.width)
            self._backbones[key] = timing.of_frozen(network, shape, self._device(demand))
        return self._backbones[key]

    def _device(self, demand: JobResources) -> torch.device:
        """Return the machine's GPU if a job's resources, `demand`, include one, or else the CPU."""
        return torch.device(self._machine.device if demand.gpu_slots else "cpu")

    def _input_shape(self, network: NetworkSettings, demand: JobResources) -> tuple[int, ...]:
        """Return the shape of a training sample, which for a frozen network is its features."""
        if network.frozen:
            return (self._backbone(network, demand).width,)
        return self._plan.data.input_shape(network, self._sizes.width)

    def left_out(self) -> list[str]:
        """Name the parts of the work whose time is not in the estimate."""
        plan, parts = self._plan, []
        if any(self.downloads.values()) or not all(map(Path.exists, self._work.pretrained)):
            parts.append("downloading")
        if plan.data.sample_kind.uses_codebooks:
            parts.append("the tracks and the codebooks")
        if not plan.protocol.shares_classes:
            parts.append("the linear SVMs")
        if any(isinstance(plan.study.scorers[e.scorer], Analysis) for e in self._scores()):
            parts.append("the figures' analyses")
        parts += [label for label, column in self.columns.items() if column.untimed]
        if unknown := [domain for domain in plan.domains if domain not in self._sizes.parts]:
            parts.append(f"passes over {join_truncated(unknown)}, of unknown size")
        return parts

    def _scores(self) -> list[Evaluation]:
        """Return the evaluations that are still to be scored."""
        return list(chain(*self._work.to_score.values()))


def _stored_bytes(shape: tuple[int, ...]) -> int:
    """Return the bytes of one stored image, or of one row of features."""
    return math.prod(shape) * (1 if form_of(shape) == "images" else 4)
