"""The self-check of `epidg check`: train a method or a network on small generated data."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from epidg.core.own_code import OwnCode, user_traceback
from epidg.core.progress import Progress, silent
from epidg.data.kinds import IMAGES
from epidg.data.samples import form_of
from epidg.data.splits import Split, SplitSettings, split_sources
from epidg.data.store import Store, writing
from epidg.errors import UserError
from epidg.methods import Method, MethodSettings
from epidg.methods.method import refuse_old_hook
from epidg.networks import NETWORKS, NetworkSettings
from epidg.training import loop
from epidg.training.checkpoints import Checkpoints
from epidg.training.models import model
from epidg.training.settings import TrainSettings

# The last step is compared, since the best checkpoint may be from before a stop.
_TRAIN = TrainSettings(
    steps=100, batch_per_domain=8, optimizer="adam", lr=3e-3, validate_every=25, checkpoint="last"
)
# A user's network may be large, so it takes only a few steps.
_BRIEF = TrainSettings(steps=4, batch_per_domain=3, validate_every=2, checkpoint="last")


def of_method(kind: type[Method], settings: MethodSettings, code: OwnCode) -> Iterator[str]:
    """Check that a method learns, repeats exactly, resumes exactly, and saves and loads.

    Yield a phrase such as "learns" for each check that passes, and raise UserError at the first
    that fails.
    """
    refuse_old_hook(kind)
    network = NETWORKS["mlp"].model_validate({"name": "mlp", "hidden": [32]})
    if settings.needs_pixels:
        network = NETWORKS["convnet"].model_validate({"name": "convnet", "hidden": [32]})
        network = network.model_copy(update={"image_size": 16})
    file = kind.code.file if kind.code else kind.title
    # A DomainBed algorithm takes the study's learning rate, with which it may not learn this data.
    return _with_plain_errors(
        file, _run_checks(kind, settings, network, _BRIEF if kind.is_domainbed else _TRAIN, code)
    )


def of_network(
    network: NetworkSettings, kind: type[Method], code: OwnCode, shape: Sequence[int] = ()
) -> Iterator[str]:
    """Run the checks of `of_method` on a network, trained briefly with the method `kind`.

    `shape` is the shape of the study's samples, if it is known.
    """
    network = network.model_copy(update={"frozen": False})
    file = network.code.file if network.code else network.name
    return _with_plain_errors(
        file, _run_checks(kind, kind.Settings(), network, _BRIEF, code, shape)
    )


def _with_plain_errors(file: str, checks: Iterator[str]) -> Iterator[str]:
    """Yield the checks' phrases, and turn any error into a UserError that names the user's file."""
    try:
        yield from checks
    except UserError as error:
        raise UserError(f"{file}: {error}") from None
    except Exception as error:
        raise UserError(
            user_traceback(error) or f"{file}: {type(error).__name__}: {error}"
        ) from None


def _run_checks(
    kind: type[Method],
    settings: MethodSettings,
    network: NetworkSettings,
    train: TrainSettings,
    code: OwnCode,
    shape: Sequence[int] = (),
) -> Iterator[str]:
    """Check that a method learns, repeats exactly, resumes exactly, and saves and loads.

    It is trained with these settings on generated data. Yield a phrase such as "repeats exactly"
    for each check that passes, and raise UserError at the first that fails.
    """
    shape = shape or _example_shape(network)
    with TemporaryDirectory() as name:
        folder = Path(name)
        split = _data(folder, shape, max(3, settings.min_sources))
        checkpoints = Checkpoints(folder / "checkpoint")

        def trained(progress: Progress = silent, saved: Checkpoints | None = None) -> loop.Trained:
            """Train once with seed 0, after reseeding the global random generators at random."""
            for seed in (random.seed, np.random.seed):  # a method must not depend on these
                seed()
            torch.seed()
            return loop.train(
                kind, settings, network, train, split, 0, None, "cpu", progress, saved
            )

        first = trained()
        reached = max(check["accuracy"] for check in first.history["validation"])
        if train is _TRAIN and reached < 70:
            raise UserError(
                f"it does not learn: {reached:.0f}% on three easy classes. Check that its loss "
                "has the classification term, and that `step` calls `step.update(self.network...)`."
            )
        yield "learns" if train is _TRAIN else "trains"

        if not _same(first, trained()):
            raise UserError(
                "the same seed gave other weights. Draw random numbers from `step.random(NAME)` "
                "or from torch, and keep nothing outside the method between runs."
            )
        yield "repeats exactly"

        def stop(what: str, done: int, total: int) -> None:
            """Interrupt the training once half of its steps are done."""
            if total and done > total // 2:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            trained(stop, checkpoints)
        if not _same(first, trained(saved=Checkpoints(folder / "checkpoint", float("inf")))):
            raise UserError(
                "stopped and resumed, it gave other weights. Keep what changes from step to step "
                "in a module or a buffer (`self.register_buffer`), and count with `step.number`."
            )
        yield "resumes exactly"

        whole = model.assemble(first, Path(kind.code.file).stem if kind.code else "agg", split)
        model.save(whole, folder / "model")
        x = torch.from_numpy(np.array(split.train[0].store.inputs[:4]))
        with torch.no_grad(), suppress(UserError):
            if torch.allclose(model.load(folder / "model", code=code)(x), whole(x), atol=1e-4):
                yield "saves and loads"
                return
        raise UserError(
            "saved and loaded, it gives other predictions. Build any change to the network in the "
            "classmethod `predictor`, which loading calls too."
        )


def _example_shape(network: NetworkSettings) -> tuple[int, ...]:
    """Return a shape of sample that this network takes, for when no study gives one."""
    if network.needs_windows:
        return (64, 3)
    return IMAGES.input_shape(network, ()) if network.needs_images else (6,)


def _same(first: loop.Trained, second: loop.Trained) -> bool:
    """Return True if two runs ended with exactly the same weights and loss curves."""
    one, other = first.method.state_dict(), second.method.state_dict()
    weights = all(torch.equal(one[name], other[name]) for name in one)
    return weights and first.history["curve"] == second.history["curve"]


def _data(folder: Path, shape: Sequence[int], sources: int) -> Split:
    """Generate sources with three easy classes in `folder`, and return their split.

    An image has a horizontal bar, a vertical bar or no bar. In a row of features, each class has
    one feature that is larger than the others.
    """
    stores, labels, side, width = [], np.arange(30) % 3, shape[0], math.prod(shape)
    for source in range(sources):
        noise = np.random.default_rng(source)
        with writing(folder / str(source)) as store:
            for label in labels:
                if form_of(shape) == "images":
                    row = noise.integers(0, 50, (side, side, 3), np.uint8)
                    bar = slice(side // 4, side // 2)
                    if label == 0:
                        row[bar] += 200
                    elif label == 1:
                        row[:, bar] += 200
                else:
                    raised = 3 * np.eye(3, width)[label]
                    row = (noise.normal(0.2 * source, 0.5, width) + raised).astype("f4")
                store.add(row)
            blank, names = [""] * len(labels), list(map(str, labels))
            manifest = {"name": names, "label": names, "part": blank, "group": blank}
            store.describe(manifest, {"domain": str(source), "classes": {n: n for n in names}})
        stores.append(Store(folder / str(source)))
    return replace(split_sources(stores, SplitSettings(), 0), shape=shape)
