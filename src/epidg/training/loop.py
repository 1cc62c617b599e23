"""Train one method on one split with one seed, and keep the best model on source validation."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from typing_extensions import TypedDict

from epidg import seeds
from epidg.core.files import Json
from epidg.core.progress import Progress, silent
from epidg.data.batches import draw
from epidg.data.splits import Rows, Split
from epidg.methods import Batch, Member, Method, MethodSettings
from epidg.metrics import decision
from epidg.metrics.decision import Decision
from epidg.networks import NetworkSettings
from epidg.networks.factory import Factory, added_columns, seeded
from epidg.networks.inputs import RowInput
from epidg.networks.network import Pretrained
from epidg.training.averaging import Averaging, recompute_batch_norm
from epidg.training.checkpoints import Checkpoints
from epidg.training.inference import chunks, outputs
from epidg.training.selection import Selection
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Stepper
from epidg.training.tensorboard import Follower
from epidg.training.tuning import tune

VERSION = 1  # raise it when the same settings would give other weights
CURVE_POINTS = 50  # how often a run records its method's loss terms
LOSS_POINTS = 20  # how often it measures the plain cross-entropy, which costs about two steps
STATISTICS_STEPS = 100  # the most steps' batches that batch norm's statistics are recomputed on


class History(TypedDict):
    """The loop's part of a run's record. The defaults are for records of earlier releases."""

    precision: str
    compiled: Annotated[bool, Field(default=False)]
    seconds: float
    selected: Json  # the validation check whose weights were kept
    validation: list[Json]
    curve: list[Json]  # the method's own terms
    training_loss: Annotated[list[Json], Field(default=[])]  # the plain cross-entropy
    logged: Annotated[list[str], Field(default=[])]  # the terms of `curve` that are no losses


@dataclass
class Trained:
    """The outcome of a run: the trained method, its input's preprocessing, and its history."""

    method: Method  # its network is the chosen checkpoint
    preprocess: nn.Module
    factory: Factory
    history: History
    decision: Decision


def train(
    kind: type[Method],
    method_settings: MethodSettings,
    network: NetworkSettings,
    settings: TrainSettings,
    split: Split,
    seed: int,
    pretrained: Pretrained | None = None,
    device: torch.device | str = "cpu",
    progress: Progress = silent,
    checkpoints: Checkpoints | None = None,
    follow: Follower | None = None,
    members: Sequence[Member] = (),
) -> Trained:
    """Train the method `kind` on the split's sources, and return it with its chosen weights.

    With `members`, it combines those runs' weights. A method that fits once is fitted. Any other
    takes steps, and resumes from `checkpoints` if there is one.
    """
    loop = Loop(kind, method_settings, network, settings, split, seed, pretrained, device)
    if members:
        progress("combining", 0, 0)
        loop.combine(list(members))
    elif kind.fits_once:
        progress("fitting", 0, 0)
        loop.fit()
    else:
        loop.run(progress, checkpoints or Checkpoints(), follow or (lambda curve, point: None))
    loop.selection.restore()
    method, decided = loop.method.eval(), loop.decide()
    return Trained(method, loop.preprocess, loop.factory, loop.history(), decided)


class Loop:
    """One run's method, model selection and curves, with the ways to train it."""

    def __init__(
        self,
        kind: type[Method],
        method_settings: MethodSettings,
        network: NetworkSettings,
        settings: TrainSettings,
        split: Split,
        seed: int,
        pretrained: Pretrained | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        """Fit the input's preprocessing, build the method on the device, and set up validation."""
        self.split, self.seed, self.device = split, seed, torch.device(device)
        first, *rest = split.shape or split.train[0].store.inputs.shape[1:]
        categories = split.categories()
        shape = (first + added_columns(categories), *rest)
        classes = [len(head) for head in split.classes]
        weights = pretrained or Pretrained()
        labels = np.concatenate([rows.labels for rows in split.train])
        counts = np.bincount(labels, minlength=classes[0]).tolist() if len(classes) == 1 else []
        sources = len(split.train)
        self.factory = Factory(
            network, shape, classes, sources, seed, weights, categories, counts, self.device
        )
        self.preprocess = preprocess = self.factory.input()
        if isinstance(preprocess, RowInput):
            preprocess.fit(lambda: (x for r in split.train for x in chunks(r.store, r.index)))
        preprocess.to(self.device)
        method_settings = method_settings.for_run(settings.steps).for_network(network)
        with seeded(seed, "method"):
            self.method = method = kind(method_settings, self.factory).to(self.device).train()
        self.settings, self.precision, self.compiler = tune(method, network, settings, self.device)

        self.selection = Selection(
            method, preprocess, split, self.device, settings.select_by, settings.validate_augment
        )
        averaged = settings.average.use != "none"
        self.averaging = Averaging(settings.average, method.network) if averaged else None
        self.curve: list[Json] = []
        self.training_loss: list[Json] = []
        self.logged: set[str] = set()
        self.earlier: int = method.settings.earlier_steps  # the number of pretraining steps
        self.started = time.monotonic()

    def stepper(self, earlier: bool = False) -> Stepper:
        """Make the Stepper, which draws the method's batches and applies its updates at each step.

        It is for the main phase of training, or with `earlier` for the pretraining phase.
        """
        settings, seed = self.settings, self.seed
        if earlier:
            settings = settings.model_copy(update={"steps": self.earlier})
            seed = seeds.derive(seed, "earlier")
        tuned = self.device, self.precision, self.compiler
        stepper = Stepper(self.method, self.preprocess, self.split.train, settings, seed, *tuned)
        stepper.logged = self.logged
        return stepper

    def combine(self, members: list[Member]) -> None:
        """Have the method build its predictor from other runs' weights, and keep the result."""

        def validate() -> float:
            """Recompute batch norm's statistics, and return the score on source validation."""
            recompute_batch_norm(self.method.network, self._batches_for_statistics())
            return self.selection.merit()

        choices = self.method.combine(members, validate)
        recompute_batch_norm(self.method.network, self._batches_for_statistics())
        self.selection.settle_on(self.settings.steps, **choices)

    def fit(self) -> None:
        """Fit a method that takes no steps, and validate each candidate that it offers."""
        for number, choices in enumerate(self.method.fit(self.stepper(False).sample), 1):
            self.selection.check(number, **choices)

    def run(self, progress: Progress, checkpoints: Checkpoints, follow: Follower) -> None:
        """Take all remaining training steps, with validation, checkpoints and progress reports.

        It resumes from the checkpoint if there is one. Steps count from the start of the main
        phase, so those of pretraining are negative.
        """
        settings, earlier = self.settings, self.earlier
        start, step = self._resume(checkpoints.load())
        loss_every = max(20, settings.steps // LOSS_POINTS)
        for number in range(start, settings.steps):
            if earlier and number == 0:
                self.method.begin()
                step = self.stepper(False)
            step.run(number + earlier if number < 0 else number, earlier=number < 0)
            done = number + 1
            curve_every = min(1000, max(1, step.total // CURVE_POINTS))
            if done in (0, settings.steps) or done % curve_every == 0:
                losses = step.mean_losses()  # which also checks for NaN
                if done > 0:
                    self.curve.append({"step": done, **losses})
                follow("loss", {"step": done, **losses})
            if done > 0 and (done == settings.steps or done % loss_every == 0):
                self.training_loss.append({"step": done, "loss": self._plain_loss()})
            eligible = done > self.method.settings.warmup_steps
            if eligible:  # from here on, all steps cost the same
                self.compiler.after_step(settings.steps - done)
            averaging = self.averaging if eligible else None
            if averaging:
                self.method.before_validation()
                averaging.add(done)
            due = done == settings.steps or done % settings.validate_every == 0
            if done > 0 and due and self.split.validation:
                chooses = settings.checkpoint == "best" and not averaging
                self.selection.check(done, eligible and chooses)
                follow("validation", self.selection.checks[-1])
                if averaging:
                    averaging.validated(self.selection.loss())
            if averaging and averaging.finished:  # no later step could enter the average
                break
            if done < settings.steps and checkpoints.due():
                checkpoints.save(self._state(done, step))
            progress("training", earlier + done, earlier + settings.steps)
        if self.averaging:
            first, last = self.averaging.apply()
            recompute_batch_norm(self.method.network, self._batches_for_statistics())
            self.selection.settle_on(last, averaged=[first, last])
        elif settings.checkpoint == "last":
            self.method.before_validation()
            self.selection.settle_on(settings.steps)

    def _batches_for_statistics(self) -> Iterator[list[Batch]]:
        """Yield batches of the sources' training rows, drawn and augmented as in training."""
        stepper = self.stepper()
        for number in range(min(STATISTICS_STEPS, self.settings.steps)):
            stepper.number = number
            yield stepper.batches("statistics")

    def decide(self) -> Decision:
        """Fit how logits become predictions: their shift, and for two classes a threshold.

        It uses the sources' validation samples. A model of more than two classes keeps the
        defaults, unless its batches were balanced.
        """
        split, balanced = self.split, self.settings.balance != "none"
        sources = [rows for rows in split.validation if rows]
        if balanced and not sources:  # balanced batches always need the shift
            sources = split.train
        has_several_heads = len(split.classes) > 1
        if not sources or has_several_heads or (len(split.classes[0]) > 2 and not balanced):
            return Decision(positive=split.positive)
        metric = decision.threshold_metric(self.settings.select_by, balanced)
        if self.method.own_threshold and metric == "accuracy":
            return Decision(positive=split.positive)
        logits = torch.cat([self._logits(rows) for rows in sources])
        labels = np.concatenate([rows.labels for rows in sources])
        return decision.fit(logits, labels, split.positive, metric)

    def _logits(self, rows: Rows, source: int = 0) -> Tensor:
        """Return the predictor's logits for these rows, from the head of `source`."""
        return outputs(lambda x: self.method.network(self.preprocess(x), source), rows, self.device)

    def _plain_loss(self) -> float | None:
        """Return the predictor's plain cross-entropy on a fixed sample of the training rows.

        It is None if it is not finite. Each method weights its own loss terms, so their curves
        cannot be compared between methods. This one can.
        """
        self.method.before_validation()
        self.method.eval()
        losses = []
        for source, rows in enumerate(self.split.train):
            size = min(len(rows), 2 * self.settings.batch_per_domain)
            at = draw(len(rows), size, 0, self.seed, "training loss", source)
            logits = self._logits(Rows(rows.store, rows.index[at], rows.labels[at]), source)
            losses.append(float(cross_entropy(logits.float(), torch.from_numpy(rows.labels[at]))))
        self.method.train()
        return float(f"{np.mean(losses):.5g}") if np.isfinite(losses).all() else None

    def history(self) -> History:
        """Return the run's curves, validation checks and time, for its record."""
        return {
            "precision": self.precision,
            "compiled": self.compiler.used,
            "seconds": round(time.monotonic() - self.started, 2),
            "selected": self.selection.best,
            "validation": self.selection.checks,
            "curve": self.curve,
            "training_loss": self.training_loss,
            "logged": sorted(self.logged),
        }

    def _state(self, done: int, step: Stepper) -> Json:
        """Return all that a checkpoint holds after `done` steps.

        It needs no random state, because every draw is a function of the step's number.
        """
        return {
            "done": done,
            "seconds": time.monotonic() - self.started,
            "method": self.method.state_dict(),
            "stepper": step.state(),
            "own_optimizers": self.method.extra_checkpoint_state(),
            "logged": sorted(self.logged),
            "selection": self.selection.state(),
            "curve": self.curve,
            "training_loss": self.training_loss,
            "compiled": self.compiler.used,
            "averaging": self.averaging and self.averaging.state(),
        }

    def _resume(self, state: Json | None) -> tuple[int, Stepper]:
        """Restore the run from a checkpoint's state, and return the next step and its Stepper.

        Without a state, the run starts at its first step, which is negative if there is
        pretraining.
        """
        done = state["done"] if state else -self.earlier
        if self.earlier and done > 0:
            self.method.begin()  # for the modules that it makes; their weights are loaded below
        step = self.stepper(bool(self.earlier) and done <= 0)
        if state:
            self.method.load_state_dict(state["method"])
            step.resume(state["stepper"])
            self.method.load_extra_checkpoint_state(state["own_optimizers"])
            self.logged.update(state["logged"])
            self.selection.resume(state["selection"])
            self.curve, self.compiler.used = state["curve"], state["compiled"]
            self.training_loss = state["training_loss"]
            if self.averaging:
                self.averaging.resume(state["averaging"])
            self.started -= state["seconds"]
        return done, step
