"""The single-source protocol's tables, and the MetaCNN supplement's outputs."""

from pathlib import Path
from statistics import fmean

import pandas as pd
import pytest
import standins
from helpers import feature_files, image_folders, plan_of, run_here, study

from epidg.errors import DownloadFailed, UserError
from epidg.report import outputs
from epidg.report.claims import verdicts
from epidg.report.contents import all_tables
from epidg.report.tables import formats
from epidg.report.tables.results_table import make_table

CONVNET = {"name": "convnet", "image_size": 16, "hidden": [8]}


def test_each_domain_trains_once_and_rows_are_sources(project):
    feature_files()
    tables = {"pairs": {"pairs": True}, "sides": {"groups": {"Poles": "*TH", "Rest": ["west"]}}}
    study(protocol="single_source", train={"steps": 3}, tables=tables)
    results = run_here()
    assert [run.sources for run in results.plan.runs.values()] == [
        ("north",),
        ("south",),
        ("west",),
    ]
    scores = {(e.run.sources[0], e.target): score["accuracy"] for e, score in results.scored}
    assert len(scores) == 6 and len(set(scores.values())) > 3

    def column(name):
        return {row.label: row.cells[0].mean for row in make_table(results, name).rows}

    assert formats.markdown(make_table(results)).splitlines()[2].startswith("| Source ")
    assert column("main")["north"] == fmean([scores["north", "south"], scores["north", "west"]])
    assert column("main")["Average"] == pytest.approx(fmean(scores.values()))
    assert column("pairs")["west → south"] == scores["west", "south"]
    poles = fmean(score for (_, target), score in scores.items() if target != "west")
    assert column("sides")["Poles"] == pytest.approx(poles)
    assert column("sides")["Average"] == pytest.approx((poles + column("sides")["Rest"]) / 2)


def test_with_some_targets_on_disk_the_user_is_told_how_and_the_average_says_so(project, server):
    files = standins.digits()
    standins.serve(server, "digits", {})
    standins.place("digits", {name: raw for name, raw in files.items() if ".mat" not in name})
    settings = {"dataset": "digits", "protocol": "single_source", "sources": "mnist"}
    settings |= {"methods": ["erm"], "tables": {"main": {"published": "metacnn/digits"}}}
    study(**settings)
    with pytest.raises(DownloadFailed, match=r"write `targets: \[mnist_m, usps\]`"):
        run_here()
    study(**settings, targets=["mnist_m", "usps"])
    table = make_table(run_here())
    assert [(row.label, row.cells[0].quoted) for row in table.rows] == [
        ("mnist_m", 54.92),
        ("usps", 78.21),
        ("Average (mnist_m, usps only)", None),
    ]
    assert "not scored, and in no average: svhn, syn" in table.caption.lower()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["epi_fcr"]}, "Epi-FCR needs 2 or more source domains.*another protocol"),
        ({"methods": ["dann"]}, "DANN needs 2 or more"),
        ({"sources": "west", "targets": "west"}, "the only target is the only source"),
        ({"methods": ["metacnn"], "network": "mlp"}, "mlp has no feature maps"),
        ({"methods": ["randconv"], "network": CONVNET | {"frozen": True}}, "needs images"),
        ({"methods": {"metacnn": {"after": "conv3"}}}, r"metacnn.after: .*Did you mean 'conv"),
        ({"methods": {"metacnn": {"after": ["conv2", "conv1"]}}}, "in this order"),
        ({"methods": {"metacnn": {"atoms": [9, 9, 9]}}}, "one for each block"),
        ({"methods": {"metacnn": {"atoms": 5}}}, "more than `atoms`"),
        ({"methods": {"metacnn": {"window": 1, "stride": 2}}}, "would leave gaps"),
        ({"train": {"steps": 1, "augment": "flipp"}}, "Did you mean 'flip'"),
        (
            {"train": {"steps": 1, "augment": "flip"}, "network": CONVNET | {"frozen": True}},
            "augmentation needs images",
        ),
        ({"figures": {"atoms": {"methods": "agg"}}}, "agg has no BoMF block"),
        ({"tables": {"t": {"groups": {"East": "east*"}}}}, "no domain matches"),
    ],
)
def test_planning_refuses(project, changes, message):
    image_folders(each=2)
    study(**{"protocol": "single_source", "network": CONVNET} | changes)
    with pytest.raises(UserError, match=rf"mine.yaml:\d+: .*{message}"):
        plan_of()


@pytest.mark.slow
def test_the_supplements_outputs_come_from_the_records_alone(project):
    image_folders()
    block = {"method": "metacnn", "after": ["conv1", "conv2"], "window": 1, "atoms": 128}
    study(
        protocol="single_source",
        sources="north",
        network=CONVNET | {"image_size": 32, "hidden": [500]},
        train={"steps": 2, "batch_per_domain": 2},
        methods={"metacnn": block, "few": block | {"selected": 1}},
        tables={"cost": {"cost": "metacnn", "published": "metacnn/table1"}},
        figures={"selected": {"methods": ["few", "metacnn"]}, "atoms": {"methods": "few"}},
        claims=[{"text": "t", "measure": "atoms_used", "beats": {"few": "few"}}],
    )
    results = run_here()
    for file in Path("results").rglob("*.safetensors"):
        file.unlink()
    outputs.write(results)
    parameters, flops = (
        [c.mean for c in row.cells] for row in all_tables(results)["table_cost"].rows
    )
    plain = 209_792 + 3200 * 500 + 500 + 500 * 3 + 3
    assert parameters == [n / 1e6 for n in (plain, plain + 128 * 64, plain + 128 * (64 + 128))]
    assert flops[0] == (28**2 * 75 * 64 + 10**2 * 1600 * 128 + 3200 * 500 + 500 * 3) / 1e6
    # For each of 14 x 14 windows: M'p, four more ISTA steps, and the composition.
    assert flops[1] - flops[0] == pytest.approx(14**2 * (2 * 64 * 128 + 4 * 128**2) / 1e6)
    cost = pd.read_csv("results/mine/table_cost.csv")
    assert (cost.measure[0], cost.title[1]) == ("Parameters (M)", "CNN+BoMF1")
    assert "*1.810*" in Path("results/mine/table_cost.md").read_text()

    assert list(pd.read_csv("results/mine/figures/selected.csv").selected) == ["1 / 1", "4 / 8"]
    [(_, score)] = results.planned("atoms")
    selections = score["blocks"][1]["selections"]
    assert sum(selections) == 3 * 5**2  # validation images x windows
    unused = pd.read_csv("results/mine/figures/atoms.csv").never_selected[1]
    assert unused == pytest.approx(100 * selections.count(0) / 128)
    assert [test.difference for test in verdicts(results)[0].comparisons.values()] == [0]
    notes = " ".join(make_table(results).notes)
    assert "our reconstruction" in notes and "cannot say what the block adds" in notes
