"""No step may wait for the device, or a GPU idles while Python catches up."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.training.inputs import loader
from epidg.training.inputs.augment import AUGMENTATIONS
from epidg.training.inputs.synthetic import noise_split
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings
from epidg.training.stepper import Stepper

STEPPING = [name for name, kind in METHODS.items() if not kind.fits_once]
CONVNET = NETWORKS["convnet"](name="convnet", hidden=[8], image_size=16)
META = torch.device("meta")


class Strict(TorchDispatchMode):
    """`meta` has no values, so reading one fails by itself. This refuses the other waits."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        tensors = [t for t in tree_leaves([args, kwargs, result]) if isinstance(t, torch.Tensor)]
        mixed = len({t.device for t in tensors if t.dim()}) > 1
        assert not mixed or kwargs.get("non_blocking"), f"{func} waits for a copy"
        assert "linalg_eig" not in str(func), f"{func} waits for its error code"
        return result


def loop_for(name, folder, device, **train):
    kind, split = METHODS[name], noise_split(folder, (16, 16, 3), [3], 3, 12)
    settings = TrainSettings(steps=12, batch_per_domain=4, **train)
    return Loop(kind, kind.Settings(), CONVNET, settings, split, 0, None, device)


def step_on_meta(loop):
    if loop.earlier:
        loop.stepper(earlier=True).run(0, earlier=True)
        loop.method.begin()
    parts = loop.method.to(META), loop.preprocess.to(META), loop.split.train, loop.settings
    step = Stepper(*parts, 0, META)
    with Strict(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # `meta` has none
        patch.setattr(torch.Tensor, "new_tensor", None)  # it waits, and passes no dispatch mode
        step.run(11)
    return step.state()["sums"]


@pytest.mark.parametrize("name", STEPPING)
@pytest.mark.slow
def test_no_method_waits(tmp_path, name):
    sums = step_on_meta(loop_for(name, tmp_path, "cpu"))
    assert sums and all(value.is_meta for value in sums.values())


@pytest.mark.parametrize("room", [0, loader.HOST_ROOM])
@pytest.mark.slow
def test_no_augmentation_waits(tmp_path, monkeypatch, room):
    monkeypatch.setattr(loader, "HOST_ROOM", room)
    loop = loop_for("agg", tmp_path, "cpu", augment=list(AUGMENTATIONS))
    assert step_on_meta(loop)["agg"].is_meta


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.sum().item(),
        lambda x: x[x > 0],
        lambda x: x + torch.ones(16).to(x.device),
        lambda x: x + x.new_tensor([1.0]),
    ],
)
def test_a_wait_would_be_noticed(tmp_path, wait):
    loop = loop_for("agg", tmp_path, "cpu")
    loop.method.network.extractor.register_forward_pre_hook(lambda _, x: [wait(x[0]), None][1])
    with pytest.raises((AssertionError, RuntimeError, TypeError), match="meta|waits|callable"):
        step_on_meta(loop)


@pytest.mark.cuda
@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("name", STEPPING)
def test_no_method_waits_on_a_real_gpu(tmp_path, monkeypatch, name, kept):
    monkeypatch.setattr(loader, "GPU_SHARE", loader.GPU_SHARE * kept)
    loop = loop_for(name, tmp_path, "cuda", augment=list(AUGMENTATIONS), precision="bfloat16")
    if loop.earlier:
        loop.stepper(earlier=True).run(0, earlier=True)
        loop.method.begin()
    step = loop.stepper()
    step.run(10)
    torch.cuda.set_sync_debug_mode("error")
    try:
        step.run(11)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert step.mean_losses()
