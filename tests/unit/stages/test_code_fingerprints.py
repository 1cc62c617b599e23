"""Only an edit that can change what a project's code does makes new runs."""

import tarfile
from pathlib import Path

import pytest
from helpers import CHECKOUT, feature_files, plan_of, put, run_here, study

import epidg
from epidg.core.own_code import Code
from epidg.records.pending import Work

METHOD = """\
from epidg.methods import Method
from methods._scale import SCALE

class Scaled(Method):
    title = "Scaled"

    def step(self, step):
        step.log({"scale": SCALE * 2})
"""
REWORDED = '''\
"""A method."""
from epidg.methods import (
    Method,)
from methods._scale import SCALE  # a comment
class Scaled(Method):
  """Its docstring."""
  def step(self, step):
      "Another."
      step.log({'scale': (SCALE*2),})
  title: str = "Better $\\\\lambda$"
'''


def test_rewording_a_method_or_its_imports_trains_nothing(project):
    feature_files()
    put("methods/scaled.py", METHOD)
    put("methods/_scale.py", "SCALE = 2")
    study(methods={"scaled": {}}, targets=["west"])
    runs = plan_of().runs.keys()
    put("methods/scaled.py", REWORDED)
    put("methods/_scale.py", "# Twice.\nSCALE=2\n")
    assert plan_of().runs.keys() == runs
    assert plan_of().study.specs[0].title == "Better $\\lambda$"
    put("methods/_scale.py", "SCALE = 3")
    assert plan_of().runs.keys().isdisjoint(runs)


NETWORK = """\
from torch import nn
from epidg.networks import NetworkSettings

class Tiny(NetworkSettings):
    needs_images = False

    def stages(self, shape, state):
        return {"hidden": nn.Linear(shape[0], 8)}, 8
"""
METRIC = "def hits(labels, predicted, probabilities):\n    return (labels == predicted).mean()\n"


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_rewording_a_network_or_metric_keeps_scores_and_models(
    project, monkeypatch, by_an_earlier_release
):
    feature_files()
    put("networks/tiny.py", NETWORK)
    put("metrics/hits.py", METRIC)
    study(network={"name": "tiny"}, metric="hits", targets=["west"])
    with monkeypatch.context() as earlier:
        if by_an_earlier_release:
            earlier.setattr(Code, "outline_digest", Code.text_digest)
        run_here()
    plan_of().record_start()
    put("networks/tiny.py", f"# A comment.\n{NETWORK}")
    put("metrics/hits.py", f"title = 'Hit rate'\n{METRIC}")
    assert not Work(plan_of()).to_score
    assert epidg.load(epidg.results().model[0], project).classes


def test_a_released_methods_runs_outlast_the_upgrade_and_then_a_comment(tmp_path, monkeypatch):
    with tarfile.open(CHECKOUT / "tests/release/d515a35.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    plan = plan_of("rows")
    assert "smoothed" in plan.study.by_label and not Work(plan).to_score
    plan.record_start()
    put("methods/smoothed.py", "# A comment.\n" + Path("methods/smoothed.py").read_text())
    assert not Work(plan_of("rows")).to_score
