"""A frozen backbone is stored once, and a model that leaves the project is whole."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import command, image_folders, plan_of, put, run_here, score_rows, stamps, study
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import epidg
from epidg import stages
from epidg.cli import use
from epidg.cli.clean import clean
from epidg.cli.verify import verify_all
from epidg.errors import UserError
from epidg.records.pending import Work
from epidg.sharing import pointers
from epidg.stages.runtime import Runtime

FROZEN = {"name": "resnet18", "weights": "none", "image_size": 32, "frozen": True, "top": [128]}
SMALL = {"name": "lenet", "image_size": 16, "frozen": True, "top": []}
X = torch.randint(255, (2, 16, 16, 3), generator=torch.Generator().manual_seed(0))


@pytest.mark.slow
def test_48_runs_on_a_frozen_resnet_take_under_100_mb(project):
    image_folders()
    study(network=FROZEN, train={"steps": 2}, seeds=list(range(8)), methods=["erm", "epi_fcr"])
    assert len(run_here().runs) == 48
    assert 45e6 < sum(file.stat().st_size for file in stamps("*.safetensors")) < 100e6


def test_a_copied_run_has_its_backbone_and_clean_drops_an_unused_one(project):
    image_folders()
    study(network=SMALL, targets="west")
    [row] = score_rows(run_here())
    expected = epidg.load(row["model"])(X)
    put("config/studies/second.yaml", "extends: mine")
    stages.run_all(Work(plan_of("second")), Runtime())
    study(network=SMALL | {"hidden": [9]}, targets="west")
    put("config/studies/second.yaml", "extends: mine\nnetwork: {hidden: [120, 84]}")
    run_here()
    clean([], delete=True)
    assert [
        len(list(Path(f"results/{s}/weights/backbones").iterdir())) for s in ("mine", "second")
    ] == [1, 1]
    assert torch.equal(epidg.load(row["model"].replace("mine", "second"))(X), expected)
    assert verify_all(["mine", "second"], 0)


@pytest.mark.slow
def test_what_leaves_the_project_is_whole(project, tmp_path):
    image_folders()
    study(network=SMALL, targets="west")
    file = Path(score_rows(run_here())[0]["model"])
    expected = epidg.load(file)(X)
    with pytest.raises(UserError, match="frozen backbone .* is missing.*epidg export"):
        epidg.load(shutil.copy(file, tmp_path / "alone.safetensors"))
    use.export(file, tmp_path / "whole.safetensors", False)
    assert torch.equal(epidg.load(tmp_path / "whole.safetensors")(X), expected)

    command("epidg", "deploy", "mine", "--cores", "1", "-o", tmp_path / "deployed.safetensors")
    tracking = pointers.track()
    assert len(tracking.new) == 2 and not tracking.refused
    shutil.rmtree("results/mine/weights/backbones")
    file.unlink()
    command("dvc", "checkout", file)
    assert torch.equal(epidg.load(file)(X), expected) and verify_all(["mine"], 0)
    assert epidg.load(tmp_path / "deployed.safetensors")(X).shape == (2, 3)

    state, header = load_file(file), safe_open(file, "pt").metadata()
    state["backbone.conv1.0.bias"] += 1
    save_file(state, file, header)
    assert not verify_all(["mine"], 0)
    with pytest.raises(UserError, match="this file is damaged"):
        epidg.load(file)
