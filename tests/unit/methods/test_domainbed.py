"""`method: domainbed`, on the look-alike in tests/lookalike/."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    CHECKOUT,
    CPU,
    blobs,
    feature_files,
    image_folders,
    plan_of,
    run_here,
    score_rows,
    study,
)
from scipy.stats import ks_2samp

import epidg
from epidg.cli import use
from epidg.cli.check import examine
from epidg.cli.verify import verify_all
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import Config, read_config
from epidg.records import default_studies
from epidg.records.records import Records
from epidg.report import outputs
from epidg.settings import Document
from epidg.stages import training as trainer
from epidg.stages.runtime import Runtime
from epidg.study.study import Study

ADAM = {"steps": 30, "batch_per_domain": 8, "optimizer": "adam", "lr": 0.01, "reduction": "mean"}
ALGORITHMS = Path("fork/domainbed/algorithms.py")


@pytest.fixture(autouse=True)
def fork(project):
    shutil.copytree(CHECKOUT / "tests/lookalike", "fork")


def theirs(algorithm, **more):
    return {"method": "domainbed", "algorithm": algorithm, "checkout": "fork"} | more


def one(algorithm, name="mine", train=ADAM, **more):
    study(name, targets="west", train=train, methods={"it": theirs(algorithm, **more)})


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_its_erm_is_ours_and_its_values_are_curves(project):
    feature_files()
    methods = {"erm": {}, "Plain": {"method": "domainbed", "checkout": "fork"}}
    study(
        targets="west", train=ADAM | {"weight_decay": 1e-3, "checkpoint": "last"}, methods=methods
    )
    outputs.write(results := run_here())
    x = torch.from_numpy(blobs(2)[0])
    ours, adapted = (epidg.load(row["model"], project=".") for row in score_rows(results))
    torch.testing.assert_close(adapted(x), ours(x), atol=1e-4, rtol=0)
    torch.testing.assert_close(adapted.features(x), ours.features(x), atol=1e-4, rtol=0)
    curves = epidg.results(curves=True).groupby("curve").value.apply(list)
    assert curves["logged.loss"] == pytest.approx(curves["loss.agg"], rel=1e-3)
    assert "Plain is the DomainBed checkout's Plain" in Path("results/mine/table.md").read_text()


def test_state_outside_the_state_dict_resumes_to_the_same_bytes(project):
    image_folders()
    network = {"name": "convnet", "image_size": 16, "hidden": [8]}
    train = {"steps": 6, "batch_per_domain": 3, "validate_every": 2, "checkpoint": "last"}
    for name in ("whole", "broken"):
        methods = {"it": theirs("Restless")}
        study(name, targets="west", network=network, train=train, methods=methods)
    whole, plan, steps = run_here("whole"), plan_of("broken"), []
    [run] = plan.runs.values()

    def stop(what, done, total):
        steps.append(done)
        if done < total:
            raise KeyboardInterrupt

    for _ in range(6):
        with suppress(KeyboardInterrupt):
            trainer.train_and_record(
                plan, Runtime(CPU, stop, config=Config(checkpoint_minutes=0)), run
            )
    assert steps == [1, 2, 3, 4, 5, 6]
    assert Records(plan).weights(run).read_bytes() == whole.records.weights(run).read_bytes()
    assert Records(plan).read(run)["curve"] == whole.runs[run.id]["curve"]


def test_its_own_source_is_in_the_fingerprint_and_its_neighbours_and_its_place_are_not(project):
    feature_files()
    one("Plain")
    run_here()
    runs = set(plan_of().runs)
    edit(ALGORITHMS, "*= 1.1", "*= 1.2")
    edit(ALGORITHMS, '"Widening"]', '"Widening", "New"]')
    edit(ALGORITHMS, "class Widening", "class New(Plain):\n    pass\n\n\nclass Widening")
    shutil.copytree("fork", "moved")
    one("plain", checkout="moved/domainbed")
    assert set(plan_of().runs) == runs and verify_all(["mine"], 0)

    one("Plain")
    frozen = json.loads(json.dumps(plan_of().snapshot()))
    for file, old, new in (
        (ALGORITHMS, "self.adam.step()", "self.adam.step(None)"),
        (Path("fork/domainbed/lib/tools.py"), "/ 2", "/ 3"),
        (Path("fork/domainbed/hparams_registry.py"), '"lr": 123.0', '"lr": 1.0, "new": 1'),
    ):
        before = set(plan_of().runs)
        edit(file, old, new)
        assert set(plan_of().runs) != before
    assert set(Plan.from_snapshot(frozen, read_config()).runs) == runs


@pytest.mark.slow
def test_its_hparams_are_searched_and_typed(project):
    feature_files()
    search = {"hparams.pull": [0, 1e-2], "hparams_seed": [0]}
    one("Restless", hparams={"switch_at": 20}, search=search)
    outputs.write(results := run_here())
    given = [record["settings"]["all_hparams"] for record in results.runs.values()]
    assert [(h["pull"], h["switch_at"], h["lr"], h["batch_size"]) for h in given] == [
        (0, 20, 0.01, 8),
        (0.01, 20, 0.01, 8),
    ]
    assert "hparams.pull" in Path("results/mine/search.md").read_text()
    one("Restless", hparams_seed=7)
    assert plan_of().study.specs[0].settings.all_hparams["pull"] == 0.07


@pytest.mark.slow
def test_its_model_needs_the_project_and_its_export_does_not(project, capsys):
    feature_files()
    one("Restless")
    examine("mine")
    assert "Restless trains, repeats exactly, resumes exactly, saves" in capsys.readouterr().out
    model, x = Path(score_rows(run_here())[0]["model"]), torch.from_numpy(blobs(2)[0])
    with pytest.raises(UserError, match="needs DomainBed's Restless.*epidg export"):
        epidg.load(model)
    use.export(model, Path("model.pt2"), features=False)
    expected = epidg.load(model, project=".")(x)
    shutil.rmtree("fork")
    torch.testing.assert_close(epidg.load("model.pt2")(x), expected)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (theirs("Plane"), r"mine.yaml:\d+: methods.it.algorithm: .* no 'Plane'.*Plain"),
        (theirs("Plain", checkout=None), "checkout: this key is required"),
        (theirs("Plain", checkout="elsewhere"), "elsewhere has no domainbed/algorithms.py"),
        (theirs("Restless", hparams={"pul": 1}), "never reads `pul`.*pull"),
        (theirs("Plain", hparams={"batch_size": 4}), "Set `train.batch_per_domain`"),
        (theirs("Widening"), "Widening adds to its input"),
        (theirs("Forgetful"), "Forgetful predicts differently once it is saved"),
    ],
)
def test_what_cannot_work_is_refused_by_name(project, entry, message):
    feature_files()
    study(targets="west", methods={"it": entry})
    with pytest.raises(UserError, match=message):
        run_here()


def test_a_package_that_the_fork_lacks_is_named_with_its_line(project):
    feature_files()
    one("Plain")
    edit(ALGORITHMS, "import copy", "import copy, not_installed")
    with pytest.raises(UserError, match="algorithms.py:3: .*not_installed.*Install"):
        plan_of()


def test_a_drawn_algorithm_keeps_its_own_ranges_and_shares_the_studys(project):
    image_folders()
    network = {"name": "resnet18", "weights": "none", "dropout": 0.1}
    methods = {name: theirs(name, hparams_seed=4) for name in ("Plain", "Restless")}
    study(network=network, train=ADAM, methods=methods)
    plain, restless = plan_of().study.specs
    shared = {"lr": 0.01, "resnet_dropout": 0}
    assert plain.settings.all_hparams.items() >= (shared | {"batch_size": 8}).items()
    own = {"batch_size": 74, "lr_g": 0.5, "lr_d": 0.75}
    assert restless.settings.all_hparams.items() >= (shared | own).items()
    assert (plain.train.batch_per_domain, restless.train.batch_per_domain) == (8, 74)
    assert Runtime(torch.device("mps")).for_method(plain.kind).device == CPU

    study(network=network, methods={"it": theirs("Plain", hparams={"resnet_dropout": 0.5})})
    with pytest.raises(UserError, match="would come on top of `network.dropout`"):
        plan_of()


@pytest.mark.parametrize("name", default_studies.BY_NAME)
def test_the_stock_search_draws_from_domainbeds_distributions(name):
    """Their `hparams_registry.py` at b93c22a draws each exponent uniformly."""
    settings = Study(name, Document(CHECKOUT / f"config/studies/{name}.yaml")).by_label["erm"]
    trials = [trial for seed in range(60) for trial in settings.search.values(seed)[1:]]
    random = np.random.default_rng(0)
    largest = 5 if name == "domainbed_domainnet" else 5.5
    expected = {
        "train.lr": 10 ** random.uniform(-5, -3.5, 2000),
        "train.weight_decay": 10 ** random.uniform(-6, -2, 2000),
        "train.batch_per_domain": (2 ** random.uniform(3, largest, 2000)).astype(int),
        "network.dropout": random.choice([0, 0.1, 0.5], 2000),
    }
    for key, values in expected.items():
        assert ks_2samp([float(trial[key]) for trial in trials], values).statistic < 0.06, key
    assert settings.train.reduction == "mean"  # or the weight decay would count for less
