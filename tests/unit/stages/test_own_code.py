"""A project's own methods and networks."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import blobs, feature_files, plan_of, put, run_here, score_rows, study

import epidg
from epidg.cli import use
from epidg.cli.check import examine, examine_file
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.report.figures import canvas, target_scores, training_curves

METHOD = """\
import random
import torch
from epidg.methods import Method, MethodSettings, pooled_loss

class Mine(Method):
    class Settings(MethodSettings):
        scale: float = 1.0

    def __init__(self, settings, factory):
        super().__init__(settings, factory)
        self.taken = 0
        INIT

    def step(self, step):
        self.taken += 1
        loss = lambda batches: {"agg": WEIGHT * pooled_loss(self.network, batches)}
        step.update(self.network, loss, step.batches())
"""
NETWORK = """\
from torch import nn
from epidg.networks import NetworkSettings

class Gated(NetworkSettings):
    needs_images = False
    width: int = 12

    def stages(self, shape, state):
        return {"gate": nn.Sequential(nn.Linear(shape[0], 2 * self.width), nn.GLU())}, self.width
"""


def method(weight="self.settings.scale", init="pass", file="methods/mine.py"):
    return put(file, METHOD.replace("WEIGHT", weight).replace("INIT", init))


def test_an_edit_renames_its_own_runs_alone_and_never_reaches_a_frozen_plan(project):
    feature_files()
    study(methods=["agg", "mine"], targets="west")
    method()
    before = plan_of()
    method(weight="2")
    after = plan_of()
    assert [id.split("/")[0] for id in before.runs.keys() - after.runs.keys()] == ["mine"]
    shutil.rmtree("methods")
    assert Plan.from_snapshot(before.snapshot(), read_config()).runs.keys() == before.runs.keys()


@pytest.mark.parametrize(
    "statement",
    [
        "from methods._losses import weight",
        "from ._losses import weight",
        "from methods import _losses; weight = _losses.weight",
        "import methods._losses; weight = methods._losses.weight",
    ],
)
def test_the_modules_that_it_imports_are_part_of_its_runs(project, statement):
    feature_files()
    study(methods=["mine"], targets="west")
    file = method(weight="weight()")
    put(file, f"{statement}\n{file.read_text()}")
    put("methods/_losses.py", "def weight():\n    from lab.values import ONE\n    return ONE\n")
    put("lab/values.py", "ONE = 1")
    put("lab/unused.py", "")
    before = run_here()
    put("lab/unused.py", "TWO = 2")
    assert plan_of().runs.keys() == before.runs.keys()

    put("lab/values.py", "ONE = 0")
    [first], [second] = before.runs.values(), run_here().runs.values()
    assert (
        first["run"] != second["run"] and second["curve"][0]["agg"] == 0 < first["curve"][0]["agg"]
    )
    from_snapshot = Plan.from_snapshot(before.plan.snapshot(), read_config())
    assert from_snapshot.runs.keys() == before.runs.keys()

    put("lab/values.py", "\nONE = (")
    with pytest.raises(SyntaxError, match="values.py, line 2"):
        run_here()
    put("methods/_losses.py", "1 / 0")
    with pytest.raises(UserError, match="^methods/_losses.py:1: ZeroDivisionError"):
        plan_of()


OWN_ADAM = """\
import torch
from epidg.methods import Method, pooled_loss

class Mine(Method):
    title = "AGG"

    def __init__(self, settings, factory):
        super().__init__(settings, factory)
        self.adam = WRAP(torch.optim.Adam(self.network.parameters(), 1e-2))

    def step(self, step):
        adam = self.adam[0] if isinstance(self.adam, list) else self.adam
        adam.zero_grad()
        pooled_loss(self.network, step.batches()).backward()
        adam.step()
"""


@pytest.mark.slow
def test_an_optimiser_in_an_attribute_resumes_and_a_hidden_one_is_refused(project, capsys):
    examine_file(put("methods/mine.py", OWN_ADAM.replace("WRAP", "")).resolve())
    assert "resumes exactly" in capsys.readouterr().out
    with pytest.raises(UserError, match="stopped and resumed, it gave other weights"):
        examine_file(
            put("methods/mine.py", OWN_ADAM.replace("WRAP", "(lambda adam: [adam])")).resolve()
        )


def test_figures_keep_equal_titles_apart_draw_no_false_loss_and_warn_of_boxes(project, caplog):
    feature_files()
    put("methods/mine.py", OWN_ADAM.replace("WRAP", ""))
    study(methods={"agg": {}, "mine": {}, "\U000f0000": {"method": "erm"}}, targets="west")
    results = run_here()
    assert [spec.title for spec in results.study.specs][:2] == ["agg", "mine"]
    points = training_curves.mean_curves(results, training_curves.stepped_runs(results))
    losses = points.query("curve == 'loss'")
    assert list(losses.groupby("method").size()) == [2, 2, 2]  # also of one that reports no loss
    assert losses.value.min() > 0
    canvas.save(target_scores.targets, results, Path("targets"))
    assert "the font lacks letters" in caplog.text


def test_a_network_of_a_fixed_width_is_checked_on_the_studys_rows(project, capsys):
    feature_files(width=11)
    put("networks/gated.py", NETWORK.replace("shape[0]", "11"))
    study(network="gated", targets="west")
    examine("mine")
    assert "networks/gated.py trains" in capsys.readouterr().out


@pytest.mark.slow
def test_its_model_loads_without_its_code(project):
    feature_files()
    study(methods={"mine": {"scale": 2}}, targets="west")
    method()
    [row] = score_rows(run_here())
    shutil.rmtree("methods")
    features, labels = blobs(2)
    said = epidg.load(row["model"])(torch.tensor(features)).argmax(1).numpy()
    assert 100 * (said == labels).mean() == pytest.approx(row["accuracy"])


def test_an_own_network_travels_as_an_export(project, tmp_path, capsys):
    feature_files()
    put("networks/gated.py", NETWORK)
    study(network={"name": "gated", "width": 5}, targets="west")
    examine("mine")
    assert "networks/gated.py trains, repeats exactly, resumes" in capsys.readouterr().out
    [row] = score_rows(run_here())
    with pytest.raises(UserError, match="networks/gated.py.*`epidg export "):
        epidg.load(row["model"])
    x = torch.tensor(blobs(2)[0])
    expected = epidg.load(row["model"], project=".")(x)
    use.export(Path(row["model"]), tmp_path / "gated.pt2", features=False)

    put("networks/gated.py", NETWORK.replace("nn.GLU()", "nn.GLU(), nn.Tanh()"))
    assert row["run"] not in plan_of().runs
    with pytest.raises(UserError, match="has been edited since"):
        epidg.load(row["model"], project=".")
    exported = epidg.load(tmp_path / "gated.pt2").eval()
    assert exported.classes == ["0", "1", "2"]
    torch.testing.assert_close(exported(x), expected)
    torch.testing.assert_close(
        torch.export.load(tmp_path / "gated.pt2").module()(x[:1]), expected[:1]
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"weight": "0"}, "it does not learn"),
        ({"weight": "random.uniform(1, 2)"}, "the same seed gave other weights"),
        ({"weight": "(1 + self.taken)"}, "stopped and resumed, it gave other weights"),
        ({"init": "self.network.insert('fc1', 'tanh', torch.nn.Tanh())"}, "saved and loaded"),
        ({"weight": "self.settings.scal"}, r"16: AttributeError: .*'scal'"),
        ({"weight": ")"}, r"16: closing paren"),
        ({"init": "pass\nclass Other(Method):\n    title = ''"}, "should define one subclass"),
    ],
)
@pytest.mark.slow
def test_check_finds_what_a_method_gets_wrong(project, fault, message):
    with pytest.raises(UserError, match=rf"^methods/mine.py:? ?{message}"):
        examine_file(method(**fault).resolve())


def test_its_settings_are_validated_and_its_name_suggested(project):
    feature_files()
    method()
    for methods, message in [
        ({"mine": {"scale": "much"}}, "scale: should be a number"),
        ({"mine": {"scal": 1}}, "Did you mean 'scale'"),
        (["mien"], "Did you mean 'mine'"),
    ]:
        study(methods=methods)
        with pytest.raises(UserError, match=message):
            plan_of()


def test_the_old_name_of_the_pretraining_hook_is_refused(project):
    feature_files()
    code = "from epidg.methods.metareg import MetaReg\n\nclass Mine(MetaReg):\n"
    file = put("methods/mine.py", code + "    def earlier_step(self, step): ...\n")
    study(methods=["mine"])
    for attempt in (plan_of, lambda: examine_file(file)):
        with pytest.raises(UserError, match="methods/mine.py: .*`earlier_step`.*`pretrain_step`"):
            attempt()
    put(file, code + "    def pretrain_step(self, step): ...\n")
    assert plan_of().runs
