"""The Episodic paper's five studies through Snakemake, on tiny data in the real formats."""

import re
from pathlib import Path

import pandas as pd
import pytest
import standins
import torch
import torchvision
import yaml
from helpers import put, snakemake

from epidg.runs.coverage import PAPERS


def shrink(name, network, **changes):
    """All its methods, tables and figures, but few steps, targets and seeds."""
    file = Path(f"config/studies/{name}.yaml")
    study = yaml.safe_load(file.read_text())
    study["train"] |= {
        "steps": 3,
        "batch_per_domain": 2,
        "validate_every": 2,
        "precision": "float32",
    }
    study["network"] = network if "name" in network else study["network"] | network
    for settings in study["methods"].values():
        settings |= {key: 1 for key in ("warmup", "pretrain_steps") if key in settings}
    study |= {"seeds": [0], "runs_per_job": 100} | changes
    put(file, yaml.safe_dump(study, sort_keys=False))
    return len(study["methods"])


def resnet():
    torch.manual_seed(0)
    torch.save(torchvision.models.resnet18().state_dict(), "resnet18.pth")
    return {"weights": "resnet18.pth", "image_size": 32}


def pacs(server):
    standins.resize("pacs", domains=standins.PACS_SIZES)
    standins.serve(
        server, "pacs", {"pacs.parquet": standins.pacs_parquet(), **standins.pacs_lists()}
    )


def ixmas(server):
    standins.place(
        "ixmas",
        {f"cam{n}.mat": standins.mat(X=x, Y=y) for n, (x, y) in enumerate(standins.ixmas())},
    )
    return shrink("ixmas", {"hidden": [16]}, targets=["cam4"], seeds=[0, 1]), []


def vlcs(server):
    standins.serve(server, "vlcs", standins.vlcs())
    return shrink("vlcs", {"hidden": [16, 8]}, targets=["SUN09"]), []


def pacs_alexnet(server):
    pacs(server)
    # Fifteen methods on AlexNet's 57 million weights would take many minutes here.
    small = {"name": "convnet", "image_size": 16, "hidden": [16, 16]}
    return shrink("pacs_alexnet", small, targets=["photo"]), [
        "table_ablation.tex",
        "figures/routing.pdf",
        "figures/weight_noise.pdf",
    ]


def pacs_resnet18(server):
    pacs(server)
    return shrink("pacs_resnet18", resnet(), targets=["photo"]), ["table_batch_norm.md"]


def decathlon(server):
    standins.serve(server, "decathlon", standins.decathlon())
    return 2 * shrink("decathlon", resnet(), targets=["dtd"]) + 1, []


@pytest.mark.parametrize("stand_in", [ixmas, vlcs, pacs_alexnet, pacs_resnet18, decathlon])
def test_a_stock_study_runs_to_its_tables_and_figures(stock_project, server, stand_in):
    columns, files = stand_in(server)
    folder = Path("results", stand_in.__name__)
    snakemake(str(folder / "table.md"))
    rows = pd.read_csv(folder / "results.csv")
    assert len(rows.groupby(["method", "scorer"])) == columns
    table = (folder / "table.md").read_text()
    assert "*quoted*" in table
    assert "not the paper's protocol" in table
    assert not re.search("failed|not run", table + (folder / "claims.md").read_text())
    for name in ["figures/curves.png", "figures/targets.png", *files]:
        assert (folder / name).stat().st_size > 200
    assert "Not the paper&#39;s protocol" in Path("results/index.html").read_text()


def test_the_full_size_plan_appears_in_a_dry_run(stock_project):
    said = snakemake(*(f"results/{name}/table.md" for name in PAPERS), "--dry-run")
    runs = {
        "ixmas": "1,200",
        "vlcs": 960,
        "pacs_alexnet": 180,
        "pacs_resnet18": 96,
        "decathlon": 21,
    }
    for name, number in runs.items():
        assert f"{name}: {number} runs to train" in said
    assert "to download: 430 MB" in said
    assert not Path("results").exists()
