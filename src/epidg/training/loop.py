"""Train one method on one split with one seed, and keep the best model on source validation."""

from dataclasses import dataclass
from functools import partial
from statistics import fmean

import torch
from torch import Tensor, nn

from epidg.data.splits import Split
from epidg.files import Json
from epidg.methods import Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.networks.factory import Factory, seeded
from epidg.networks.inputs import RowInput
from epidg.networks.network import Pretrained
from epidg.progress import Progress, silent
from epidg.training import devices
from epidg.training.inference import accuracy, chunks, outputs
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Diverged, Stepper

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

    large = network.large and not network.frozen
    precision = devices.precision_for(settings.precision, device, large)
    if large and device.type == "cpu" and not settings.micro_batch:
        # Pieces small enough that their activations stay in the processor's cache.
        settings = settings.model_copy(update={"micro_batch": network.cpu_micro_batch})
    stepper = Stepper(method, preprocess, split.train, settings, seed, device, precision)

    curve: list[Json] = []
    checks: list[Json] = []
    best: Json = {}
    best_state: dict[str, Tensor] = {}
    for done in range(1, settings.steps + 1):
        stepper.run(done - 1)
        last = done == settings.steps
        if last or done % min(1000, max(1, settings.steps // CURVE_POINTS)) == 0:
            losses = {term: float(f"{x:.5g}") for term, x in stepper.mean_losses().items()}
            curve.append({"step": done, **losses})
        if last or done % settings.validate_every == 0:
            by_source = validate(method, preprocess, split, device, done)
            check = {"step": done, "accuracy": fmean(by_source.values()), "by_source": by_source}
            checks.append(check)
            if done > method_settings.warmup_steps and check["accuracy"] > best.get("accuracy", -1):
                best = check
                best_state = {
                    k: v.to("cpu", copy=True) for k, v in method.network.state_dict().items()
                }
        progress("training", done, settings.steps)

    method.network.load_state_dict(best_state)
    history = {"precision": precision, "selected": best, "validation": checks, "curve": curve}
    return Trained(method.eval(), preprocess, factory, history)


def validate(
    method: Method, preprocess: nn.Module, split: Split, device: torch.device, step: int
) -> dict[str, float]:
    def predict(x: Tensor, source: int) -> Tensor:
        logits: Tensor = method.network(preprocess(x), source)
        return logits

    method.eval()
    by_source = {}
    for source, (domain, rows) in enumerate(zip(split.domains, split.validation, strict=True)):
        logits = outputs(partial(predict, source=source), rows, device)
        if not logits.isfinite().all():
            raise Diverged("The network's output", step)
        by_source[domain] = accuracy(logits, rows.labels)
    method.train()
    return by_source
