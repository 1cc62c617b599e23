"""Train one method on one split with one seed, and keep the best model on source validation."""

from dataclasses import dataclass

import torch
from torch import nn

from epidg import seeds
from epidg.data.splits import Split
from epidg.files import Json
from epidg.methods import Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.networks.factory import Factory, seeded
from epidg.networks.inputs import RowInput
from epidg.networks.network import Pretrained
from epidg.progress import Progress, silent
from epidg.training import devices
from epidg.training.inference import chunks
from epidg.training.selection import Selection
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Stepper

VERSION = 1  # raise it when the same settings would give other weights
CURVE_POINTS = 50


@dataclass
class Trained:
    method: Method  # its network is the chosen checkpoint
    preprocess: nn.Module
    factory: Factory
    history: Json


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
) -> Trained:
    device = torch.device(device)
    method_settings = method_settings.for_run(settings.steps)
    shape = split.train[0].store.inputs.shape[1:]
    classes = [len(head) for head in split.classes]
    factory = Factory(network, shape, classes, len(split.train), seed, pretrained or Pretrained())
    preprocess = factory.input()
    if isinstance(preprocess, RowInput):
        preprocess.fit(chunk for rows in split.train for chunk in chunks(rows.store, rows.index))
    preprocess.to(device)
    with seeded(seed, "method"):
        method = kind(method_settings, factory).to(device).train()
    if device.type != "mps":
        method.to(memory_format=torch.channels_last)

    large = network.large and not network.frozen and not kind.fits_once
    precision = devices.precision_for(settings.precision, device, large)
    if large and device.type == "cpu" and not settings.micro_batch:
        settings = settings.model_copy(update={"micro_batch": network.cpu_micro_batch(precision)})

    def stepper(settings: TrainSettings, seed: int) -> Stepper:
        return Stepper(method, preprocess, split.train, settings, seed, device, precision)

    selection = Selection(method, preprocess, split, device)
    curve: list[Json] = []
    if kind.fits_once:
        progress("fitting", 0, 0)
        for number, choices in enumerate(method.fit(stepper(settings, seed).sample), 1):
            selection.check(number, **choices)
    else:
        earlier, steps = method_settings.earlier_steps, settings.steps
        if earlier:
            phase = stepper(
                settings.model_copy(update={"steps": earlier}), seeds.derive(seed, "earlier")
            )
            for done in range(1, earlier + 1):
                phase.run(done - 1, earlier=True)
                if _is_curve_point(done, earlier):
                    phase.mean_losses()  # which checks for NaN
                progress("training", done, earlier + steps)
            method.begin()
        phase = stepper(settings, seed)
        for done in range(1, steps + 1):
            phase.run(done - 1)
            if _is_curve_point(done, steps):
                curve.append({"step": done, **phase.mean_losses()})
            if done == steps or done % settings.validate_every == 0:
                selection.check(done, eligible=done > method_settings.warmup_steps)
            progress("training", earlier + done, earlier + steps)

    selection.restore()
    history = {
        "precision": precision,
        "selected": selection.best,
        "validation": selection.checks,
        "curve": curve,
    }
    return Trained(method.eval(), preprocess, factory, history)


def _is_curve_point(done: int, steps: int) -> bool:
    return done == steps or done % min(1000, max(1, steps // CURVE_POINTS)) == 0
