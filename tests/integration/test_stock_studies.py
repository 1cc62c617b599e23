"""The papers' studies, on tiny data in the real formats."""

import re
from pathlib import Path

import pandas as pd
import pytest
import standins
import torch
import torchvision
import yaml
from helpers import put, run_here, score_rows, snakemake
from sklearn.model_selection import train_test_split

import epidg
from epidg.cli.report import report
from epidg.records.default_studies import PAPERS

SIZES = {"steps", "batch_per_domain", "validate_every"}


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
        settings.get("train", {}).update(
            {key: study["train"][key] for key in settings.get("train", {}).keys() & SIZES}
        )
        settings |= {key: 1 for key in ("warmup", "pretrain_steps") if key in settings}
    study |= {"seeds": [0], "runs_per_job": 100} | changes
    put(file, yaml.safe_dump(study, sort_keys=False))
    return len(study["methods"])


def resnet(name="resnet18"):
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, zero_init_residual=name == "resnet50")
    torch.save(model.state_dict(), "resnet.pth")
    return {"weights": "resnet.pth", "image_size": 32}


def fit_atoms_briefly(name):
    file = Path(f"config/studies/{name}.yaml")
    put(file, file.read_text().replace("metacnn: {sel", "metacnn: {pretrain_steps: 9, sel"))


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


def ixmas_clips(server):
    standins.serve(server, "ixmas_clips", standins.ixmas_clips())
    return shrink("ixmas_clips", {"hidden": [16], "words": 8}, targets=["cam4"]), []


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


def digits(server):
    standins.serve(server, "digits", {})
    standins.place("digits", standins.digits())
    files = ["table_cost.tex", "table_loss_weights.md", "figures/selected.pdf", "figures/atoms.png"]
    return shrink("digits", {}), files


def pacs_single(server):
    pacs(server)
    fit_atoms_briefly("pacs_single")
    return shrink("pacs_single", resnet(), sources=["photo", "sketch"]), ["table_pairs.tex"]


def domainnet(server):
    standins.serve(server, "domainnet", standins.domainnet())
    fit_atoms_briefly("domainnet")
    sources = ["clipart", "real"]
    return shrink("domainnet", resnet("resnet50"), sources=sources), ["table_pairs.md"]


def colored_mnist(server):
    standins.mnist_variants()
    return shrink("colored_mnist", {}, seeds=[0, 1]), ["table_fishr.md"]


def rotated_mnist_lenet(server):
    standins.mnist_variants()
    return shrink("rotated_mnist_lenet", {}, targets=["rot0"]), []


def dsads(server):
    standins.serve(server, "dsads", standins.dsads())
    return shrink("dsads", {}, targets=["p7_p8"]), []


def test_cifar10c_is_reported_by_corruption_group_and_by_severity(stock_project, server):
    standins.serve(server, "cifar10c", standins.cifar())
    shrink("cifar10c", {"image_size": 8})
    run_here("cifar10c")
    report(["cifar10c"])
    scores = pd.read_csv("results/cifar10c/results.csv").set_index(["method", "target"]).accuracy
    assert len(scores) == 4 * 75

    def table(name):
        return pd.read_csv(f"results/cifar10c/{name}.csv").set_index(["method", "target"])["mean"]

    noises = [f"{kind}_noise_5" for kind in ("gaussian", "shot", "impulse")]
    assert list(table("table")["metacnn"].index) == [
        "Weather",
        "Blur",
        "Noise",
        "Digital",
        "Average",
    ]
    assert table("table")["erm", "Noise"] == pytest.approx(scores["erm"][noises].mean())
    assert table("table_severity")["erm", "Average"] == pytest.approx(scores["erm"].mean())


@pytest.mark.parametrize(
    "stand_in",
    [ixmas, vlcs, pacs_alexnet, pacs_resnet18, decathlon, digits, pacs_single, domainnet]
    + [colored_mnist, rotated_mnist_lenet, dsads, ixmas_clips],
)
def test_a_stock_study_runs_to_its_tables_and_figures(stock_project, server, stand_in):
    columns, files = stand_in(server)
    folder = Path("results", stand_in.__name__)
    if stand_in in (decathlon, colored_mnist, ixmas_clips):  # between them, these use every rule
        snakemake(str(folder / "table.md"))
    else:  # the same stages, in this process
        run_here(folder.name)
        report([folder.name])
    rows = pd.read_csv(folder / "results.csv")
    assert len(rows.groupby(["method", "scorer"])) == columns
    table = (folder / "table.md").read_text()
    assert "*quoted*" in table
    assert "not the paper's protocol" in table and "copies of the data that differ" not in table
    claims = (folder / "claims.md").read_text() if stand_in is not dsads else ""  # it has none
    assert not re.search("failed|not run", table + claims)
    for name in ["figures/curves.png", "figures/targets.png", *files]:
        assert (folder / name).stat().st_size > 200
    assert "the paper&#39;s protocol" in Path("results/index.html").read_text()


def test_flowers_are_scored_by_an_svm_on_features_that_nothing_has_trained(stock_project, server):
    standins.serve(server, "flowers", standins.flowers())
    shrink("flowers", resnet())
    [(_, score)] = run_here("flowers").scored
    assert (score["scorer"], score["part"], score["samples"]) == ("svm_original", "val", 6)
    assert score["accuracy"] == 100 and "in_sources" not in score
    report(["flowers"])
    table = Path("results/flowers/table.md").read_text()
    assert "*48.1*" in table and "already reduced to 16 x 16 pixels" in table


def test_the_small_decathlon_runs_on_the_makers_archives(stock_project, server):
    standins.serve(server, "decathlon_small", standins.decathlon_small())
    shrink("decathlon_small", resnet())
    data = run_here("decathlon_small").plan.dataset
    domains = {name: data.domain(name) for name in data.entry.domains}
    classes = {name: len(set(domain.labels)) for name, domain in domains.items()}
    assert classes == {"cifar100": 3, "dtd": 2, "gtsrb": 2, "omniglot": 4, "vgg-flowers": 3}
    assert len(set(domains["gtsrb"].groups)) == 10
    report(["decathlon_small"])
    table = Path("results/decathlon_small/table.md").read_text()
    assert "Reduced protocol" in table and "only ten of its 47 classes" in table


def test_readmission_has_tableshifts_split_and_its_model_takes_the_raw_table(stock_project, server):
    standins.serve(server, "readmission", standins.readmission())
    shrink("readmission", {"hidden": [8]})
    results = run_here("readmission")
    [(evaluation, score)] = [pair for pair in results.scored if pair[0].spec.label == "boosting"]
    assert (score["samples"], score["accuracy"]) == (180, 100)

    stays = standins.stays().query("race != '?'")
    _, unused = train_test_split(
        stays.query("admission_source_id == 7"), test_size=0.1, random_state=264738
    )
    scored = pd.read_parquet(results.records.predictions(evaluation))["sample"]
    assert not {f"line {row + 2}" for row in unused.index} & set(scored)
    model = epidg.load(results.records.weights(evaluation.run))
    assert list(model.metadata["categories"]["2"]) == ["428", "v57"]  # of the sources, and common
    assert ((model.predict(stays) == "readmitted") == (stays.readmitted != "NO")).all()


def test_domainbeds_protocol_runs_with_every_method(stock_project, server):
    pacs(server)
    small = {"name": "resnet18", "weights": "none", "image_size": 32}
    columns = shrink("domainbed_pacs", small, targets=["photo"])
    file = Path("config/studies/domainbed_pacs.yaml")
    put(file, file.read_text().replace("trials: 20", "trials: 2").replace("45.25", "9"))
    results = run_here("domainbed_pacs")
    assert results.complete and len(results.runs) == 2 * columns == 2 * len(score_rows(results))
    for evaluation in results.chosen():
        trials = [
            run for run in results.plan.runs.values() if run.spec.label == evaluation.spec.label
        ]
        assert len({run.spec.train.lr for run in trials}) == 2
        validated = {run.id: results.runs[run.id]["selected"]["accuracy"] for run in trials}
        assert validated[evaluation.run.id] == max(validated.values())


def test_the_full_size_plan_appears_in_a_dry_run(stock_project):
    tables = [f"results/{name}/table.md" for name in PAPERS]
    said = snakemake(*tables, "--config", "estimate=false", "--dry-run")
    runs = {
        "ixmas": "1,200",
        "vlcs": 960,
        "pacs_alexnet": 180,
        "pacs_resnet18": 96,
        "decathlon": 21,
        "digits": 36,
        "cifar10c": 12,
        "pacs_single": 48,
        "domainnet": 36,
        "colored_mnist": 15,
        "rotated_mnist_lenet": 72,
        "dsads": 48,
        "ixmas_clips": "1,200",
        "flowers": 3,
        "readmission": 9,
    }
    for name, number in runs.items():
        assert f"{name}: {number} runs to train" in said
    assert "to download: 430 MB" in said
    assert not Path("results").exists()
