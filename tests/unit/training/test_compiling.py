from functools import partial

import pytest
import torch
from helpers import CPU, feature_files, plan_of, study
from method_tools import MLP
from torch import nn

from epidg.errors import UserError
from epidg.methods import METHODS
from epidg.training import loop
from epidg.training.inputs.synthetic import noise_split
from epidg.training.settings import TrainSettings
from epidg.training.speed.compiling import LONG_ENOUGH, Compiler


@pytest.fixture
def graphs(monkeypatch):
    """On a CPU all of the compiler runs but its last stage, which takes half a minute in g++."""
    from torch._dynamo import lookup_backend

    made = []

    def backend(graph, inputs):
        made.append(graph)
        return lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return made


def fit(name, folder, compile, device=CPU):
    kind, settings = METHODS[name], TrainSettings(steps=4, lr=0.1, compile=compile)
    split = noise_split(folder / str(compile), (6,), [3], 3, 40)
    return loop.train(kind, kind.Settings(), MLP, settings, split, 0, None, device)


@pytest.mark.slow
def test_a_compiled_run_gives_the_same_model_and_says_so(tmp_path, graphs):
    plain = fit("epi_fcr", tmp_path, "auto")
    assert not graphs and not plain.history["compiled"]
    compiled = fit("epi_fcr", tmp_path, True)
    assert compiled.history["compiled"]
    traced = " ".join(str(node.target) for graph in graphs for node in graph.graph.nodes)
    assert "linear" in traced and "relu" in traced, "the step's arithmetic ran outside"
    made = len(graphs)
    fit("epi_fcr", tmp_path / "again", True)
    assert len(graphs) == made, "equal networks were compiled again"
    torch.testing.assert_close(compiled.method.state_dict(), plain.method.state_dict())


@pytest.mark.slow
def test_what_cannot_be_compiled_trains_without(tmp_path, graphs, caplog):
    tried, plain = (fit("mldg", tmp_path, compile) for compile in (True, False))
    assert "torch.compile failed" in caplog.text and not tried.history["compiled"]
    torch.testing.assert_close(tried.method.state_dict(), plain.method.state_dict())
    assert tried.history["curve"] == plain.history["curve"]


@pytest.mark.cuda
def test_the_whole_compiler_on_a_gpu(tmp_path):
    compiled, plain = (fit("epi_fcr", tmp_path, compile, "cuda") for compile in (True, False))
    assert compiled.history["compiled"]
    torch.testing.assert_close(compiled.method.state_dict(), plain.method.state_dict())


@pytest.mark.parametrize(
    ("seconds", "pace", "tried", "kept"),
    [(0.5, 0.8, False, False), (2, 0.8, True, True), (2, 1.1, True, False)],
)
def test_auto_compiles_a_long_run_and_keeps_it_only_if_it_is_faster(seconds, pace, tried, kept):
    now, states = [0.0], []
    compiler = Compiler(nn.Identity(), CPU, trial=True, clock=lambda: now[0])
    for left in reversed(range(int(seconds * LONG_ENOUGH))):
        start_up = 100 * (compiler.on and not any(states))
        states.append(compiler.on)
        now[0] += start_up + (pace if compiler.on else 1)
        compiler.after_step(left)
    assert (any(states), states[-1]) == (tried, kept)


def test_the_setting_reads_as_people_write_it_and_changes_no_fingerprint(project):
    feature_files()

    def planned(**train):
        study(train={"steps": 5} | train)
        return plan_of()

    runs = planned().runs.keys()
    for written, meant in ((True, "true"), ("Off", "false"), ("AUTO", "auto")):
        plan = planned(compile=written)
        assert (plan.study.train.compile, plan.runs.keys()) == (meant, runs)
    with pytest.raises(UserError, match="mine.yaml.*compile"):
        planned(compile="sometimes")
