"""Read a file of pretrained weights, and find in it the tensors that a network needs."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from epidg.core.wording import join_truncated, plural
from epidg.errors import UserError
from epidg.networks.network import NetworkSettings

State = dict[str, Tensor]

# The keys under which training scripts save the weights, beside the optimiser and the epoch.
_WRAPPERS = (
    "state_dict",
    "model",
    "encoder",
    "model_state_dict",
    "model_state",
    "model_dict",
    "net",
)


class WrongWeights(UserError):
    """The weights do not fit the network. `missing` names the tensors that they lack."""

    def __init__(
        self, weights: str, network: str, missing: Sequence[str] = (), problem: str = ""
    ) -> None:
        """Make the error that says that pretrained weights do not fit a network.

        Its message lists the `missing` tensors if there are any, and otherwise gives `problem`.
        """
        if missing:
            problem = f"they lack {plural(len(missing), 'tensor')} ({join_truncated(missing, 3)})"
        super().__init__(
            f"The weights '{weights}' are not those of {network}: {problem}. Under `network:` in "
            "the study, give that network's weights, or name the network that these belong to."
        )
        self.missing = missing


def read(file: Path) -> State:
    """Return the tensors of a .safetensors file, or of a checkpoint from `torch.save`."""
    saved: Any
    try:
        if file.suffix.lower() == ".safetensors":
            saved = load_file(file)
        else:  # weights_only: tensors and a script's arguments are read, and no code is run
            with torch.serialization.safe_globals([Namespace]):
                saved = torch.load(file, map_location="cpu", weights_only=True)
        wrapper = next((key for key in _WRAPPERS if isinstance(saved.get(key), Mapping)), None)
        state = _flatten(saved[wrapper] if wrapper else saved)
    except Exception:  # a file of any other kind can fail in any way
        state = {}
    if not state:
        raise UserError(
            f"{file} holds no plain weights. Save them with `torch.save(model.state_dict(), path)` "
            "or as .safetensors."
        )
    return {key.removeprefix("module."): tensor for key, tensor in state.items()}


def fit_to(network: NetworkSettings, state: State) -> State:
    """Return the weights with any prefix removed from their keys that the network does not have.

    Raise WrongWeights if they do not fit the network with or without their prefixes.
    """
    errors: list[Exception] = []
    for candidate in _without_prefixes(state):
        try:
            check(network, candidate)
            return candidate
        except (WrongWeights, RuntimeError, KeyError) as error:  # the last two from a user's code
            errors.append(error)
    if isinstance(errors[0], WrongWeights):
        # The reading that came closest tells best what is wrong.
        misfits = [error for error in errors if isinstance(error, WrongWeights)]
        raise min(misfits, key=lambda misfit: len(misfit.missing))
    raise errors[0]


def check(network: NetworkSettings, state: State) -> None:
    """Raise WrongWeights unless the network loads these weights with their keys as they are."""

    def build(weights: State) -> nn.Module:
        """Build the network's feature extractor from these weights."""
        stages, _ = network.stages((network.image_size, network.image_size, 3), weights)
        return nn.ModuleDict(stages)

    extractor = build(state)  # the stock networks insist on every tensor here
    if not network.code:
        return
    # A user's network may add new layers to pretrained ones, so it need only take some.
    missing: list[str] = []
    with suppress(Exception):  # code that fails on the probe's NaN has used the weights
        missing = not_loaded(build, state)
    if missing and len(missing) == len(_float_tensors(extractor)):
        raise WrongWeights(network.weights, network.code.file, missing)


def check_keys(weights: str, network: str, given: State, wanted: State) -> None:
    """Raise WrongWeights unless `given` and `wanted` have the same keys and shapes.

    `weights` and `network` are their names, for the message.
    """
    if missing := [key for key in wanted if key not in given]:
        raise WrongWeights(weights, network, missing)
    # Surplus layers count too: a ResNet-34 holds every key of a ResNet-18.
    if surplus := [key for key in given if key not in wanted]:
        raise WrongWeights(weights, network, problem=f"it has no {join_truncated(surplus, 3)}")
    if misshapen := [key for key in wanted if given[key].shape != wanted[key].shape]:
        problem = f"the shapes differ in {join_truncated(misshapen, 3)}"
        raise WrongWeights(weights, network, problem=problem)


def not_loaded(build: Callable[[State], nn.Module], state: State) -> list[str]:
    """Name the tensors of `build(state)` that do not come from `state`.

    A loader may rename, join or resize tensors, so their keys do not tell. We give it weights that
    are all NaN, and look where no NaN arrives.
    """
    marked = {
        key: torch.full_like(tensor, torch.nan) if tensor.is_floating_point() else tensor
        for key, tensor in state.items()
    }
    with torch.random.fork_rng(devices=[]):  # the run's own first weights must not depend on this
        tensors = _float_tensors(build(marked))
    return [key for key, tensor in tensors.items() if not tensor.isnan().any()]


def _float_tensors(module: nn.Module) -> State:
    """Return a module's floating-point tensors that are not empty, by name."""
    tensors = module.state_dict().items()
    return {key: tensor for key, tensor in tensors if tensor.is_floating_point() and tensor.numel()}


def _flatten(saved: Mapping[Any, Any], prefix: str = "") -> State:
    """Turn nested dictionaries into one with dotted keys, and drop all that is no tensor."""
    state: State = {}
    for key, value in saved.items():
        if isinstance(value, Mapping):
            state |= _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, Tensor):
            state[f"{prefix}{key}"] = value.detach()
    return state


def _without_prefixes(state: State) -> Iterator[State]:
    """Yield the weights as they are, and then with one more prefix taken off each time.

    The prefix is the commonest first word of the keys, so `model.backbone.` is followed and
    `model.head.` is dropped. Between two as common, like `student.` and `teacher.`, we never guess.
    """
    yield state
    if any("_orig_mod." in key for key in state):  # torch.compile puts it at any depth
        state = {key.replace("_orig_mod.", ""): tensor for key, tensor in state.items()}
        yield state
    while True:
        counts = Counter(key.split(".")[0] for key in state if "." in key).most_common(2)
        if not counts or (len(counts) == 2 and counts[0][1] == counts[1][1]):
            return
        prefix = f"{counts[0][0]}."
        state = {key.removeprefix(prefix): t for key, t in state.items() if key.startswith(prefix)}
        yield state
