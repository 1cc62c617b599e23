import threading
from contextlib import ExitStack

import pytest
import torch

from epidg.errors import UserError
from epidg.training import devices
from epidg.workflow.resources import Gpus


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "cuda_problem", str)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-abc")


def test_the_users_choice_of_gpus_is_kept(two_gpus):
    assert devices.visible_gpus() == ["5", "GPU-abc"]
    assert devices.choose() == "cuda"
    assert devices.choose("cpu") == "cpu"


def test_jobs_hold_different_gpus_and_give_them_back():
    gpus = Gpus(["5", "GPU-abc"], slots=1)
    with gpus.claim(shared=False) as first, gpus.claim(shared=False) as second:
        assert (first, second) == ("5", "GPU-abc")
    with gpus.claim(shared=False) as again:
        assert again == "5"


def test_small_jobs_spread_over_the_gpus_and_a_large_one_waits_for_a_whole_one():
    gpus, shown = Gpus(["5", "GPU-abc"], slots=2), []

    def large():
        with gpus.claim(shared=False) as name:
            shown.append(name)

    with ExitStack() as on_5, ExitStack() as on_abc:
        for stack in (on_5, on_abc, on_5):
            shown.append(stack.enter_context(gpus.claim(shared=True)))
        (waiting := threading.Thread(target=large, daemon=True)).start()
        waiting.join(0.3)
        assert shown == ["5", "GPU-abc", "5"]
        on_abc.close()
        waiting.join(60)
        assert shown[3:] == ["GPU-abc"]


@pytest.mark.parametrize(("mps", "chosen"), [(True, "mps"), (False, "cpu")])
def test_without_cuda(monkeypatch, mps, chosen):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.choose() == chosen
    with pytest.raises(UserError, match="sees no such device"):
        devices.choose("cuda")


@pytest.mark.parametrize(
    ("flags", "large", "chosen"),
    [("avx2", True, "float32"), ("avx512_bf16", True, "bfloat16"), ("amx_bf16", False, "float32")],
)
def test_bfloat16_is_chosen_only_where_it_is_native_and_pays(monkeypatch, flags, large, chosen):
    monkeypatch.setattr(devices, "_cpu_info", lambda key: flags)
    assert devices.precision_for("auto", torch.device("cpu"), large) == chosen
    assert devices.precision_for("float32", torch.device("cpu"), large) == "float32"
