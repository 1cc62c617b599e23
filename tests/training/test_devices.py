import os

import pytest
import torch

from epidg.errors import UserError
from epidg.training import devices


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-abc")


def test_the_users_choice_of_gpus_is_kept(two_gpus):
    assert devices.visible_gpus() == ["5", "GPU-abc"]
    assert devices.choose() == "cuda"
    assert devices.choose("cpu") == "cpu"


def test_jobs_hold_different_gpus_and_give_them_back(two_gpus, tmp_path):
    gpus = devices.visible_gpus()
    with devices.claim_gpu(gpus, tmp_path):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"
        with devices.claim_gpu(gpus, tmp_path):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-abc"
    with devices.claim_gpu(gpus, tmp_path):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"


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
