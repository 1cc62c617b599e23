"""What a real GPU machine, file system or download may hold in store, on mocks."""

import errno
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
import standins
import torch
from helpers import (
    encoded,
    image_folders,
    own,
    plan_of,
    put,
    stores,
    study,
)
from PIL import Image, ImageFile
from typer.testing import CliRunner

from epidg.cli.doctor import examine
from epidg.cli.main import app
from epidg.data.prepare import Unreadable
from epidg.errors import UserError
from epidg.training import devices
from epidg.training.speed import winograd


def pretend_gpu(monkeypatch, works=True, capability=(9, 0), built=("sm_75", "sm_90")):
    answers = {
        "device_count": 1,
        "is_available": works,
        "get_arch_list": list(built),
        "get_device_capability": capability,
        "get_device_name": "Some GPU",
        "is_bf16_supported": True,
    }
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)


@pytest.mark.parametrize(
    ("gpu", "cure"),
    [
        ({"works": False}, "Update the driver"),
        ({"capability": (7, 0)}, r"no kernels for the Some GPU \(sm_70\)"),
        ({"capability": (12, 0)}, "sm_120"),
    ],
)
def test_a_gpu_that_pytorch_cannot_use(project, monkeypatch, caplog, capsys, gpu, cure):
    pretend_gpu(monkeypatch, **gpu)
    assert devices.choose("auto") == "cpu" and "The GPU is not used" in caplog.text
    with pytest.raises(UserError, match=cure):
        devices.choose("cuda")
    assert not examine() and "! GPU" in capsys.readouterr().out


@pytest.mark.parametrize(
    "gpu",
    [
        {"capability": (8, 9), "built": ["sm_80", "sm_86"]},
        {"capability": (12, 0), "built": ["sm_90a", "compute_90"]},
        {"built": ["gfx90a"]},
    ],
)
def test_one_that_it_can(monkeypatch, gpu):
    pretend_gpu(monkeypatch, **gpu)
    assert devices.choose("auto") == "cuda"


def test_doctor_takes_ten_lines_and_names_what_to_mend(project, monkeypatch, capsys):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "")

    monkeypatch.setenv("PATH", "")
    examine()
    assert len(said := capsys.readouterr().out.splitlines()) == 10 and "  Locks" in said[6]
    put(".dvc/config", "[core]\nremote = store\n['remote \"store\"']\nurl = /not/mounted/runs\n")
    monkeypatch.setattr("fcntl.flock", no_flock)
    assert not examine()
    said = capsys.readouterr().out
    assert "has no `flock`" in said and "/not/mounted/runs, whose folder is not here" in said


def test_a_temporary_dvc_experiment_is_refused_before_it_trains(project, monkeypatch):
    shutil.copytree("config", copy := Path(".dvc/tmp/exps/standalone/tmp1/config"))
    shutil.copy("Snakefile", copy.parent)
    monkeypatch.chdir(copy.parent)
    assert "--temp" in str(CliRunner().invoke(app, ["track", "--run"]).exception)


def test_vlcs_truncated_jpegs_are_read_as_domainbed_reads_them(stock_project, monkeypatch):
    domains = ["Caltech101", "LabelMe", "SUN09", "VOC2007"]
    standins.resize("vlcs_images", domains=dict.fromkeys(domains, 1))
    whole = encoded(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), "JPEG")
    for domain in domains:
        put(f"data/raw/vlcs_images/{domain}/car/a.jpg", whole[: len(whole) * 3 // 4])
    with pytest.raises(Unreadable, match="truncated"):  # as the user's own data
        stores(own("data/raw/vlcs_images"))
    study(dataset="vlcs_images")
    store = stores(plan_of().dataset, 64)["SUN09"]
    assert "Truncated JPEGs" in store.metadata["remarks"][0]
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    expected = Image.open(io.BytesIO(whole[: len(whole) * 3 // 4]))
    np.testing.assert_array_equal(store.inputs[0], np.asarray(expected))


def test_winograd_has_a_setting_that_changes_no_fingerprint(project):
    image_folders()
    study(train={"steps": 1, "winograd": "off"})
    runs = set(plan_of().runs)
    study(train={"steps": 1})
    assert set(plan_of().runs) == runs
    cpu = torch.device("cpu")
    assert winograd.pays(cpu, "float32", "true") and not winograd.pays(cpu, "float32", "false")
