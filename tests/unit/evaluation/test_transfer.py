from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CPU, blobs, image_folders, plan_of, run_here, study

from epidg.data.splits import SplitSettings
from epidg.data.store import Store
from epidg.errors import UserError
from epidg.evaluation import probe
from epidg.evaluation.decathlon import decathlon_score
from epidg.networks.svm import fit_svm
from epidg.report.tables.results_table import make_table
from epidg.stages.scoring import Evaluator, ScoringTask
from epidg.study.papers import published_tables
from epidg.training.models import model

METHODS = ["agg", "dann", "mldg", "reptile", "crossgrad", "epi_r"]


def test_the_decathlon_score_reproduces_all_eleven_printed_scores():
    _, table = published_tables()["episodic/table7"]
    assert len(table.scores) == 11
    for column, printed in table.scores.items():
        accuracies = dict(zip(table.targets, table.columns[column][:-1], strict=True))
        assert decathlon_score(accuracies) == pytest.approx(printed, abs=0.6)


@pytest.mark.parametrize("present", [[1], [0, 3], [0, 1, 3]])
def test_the_svm_predicts_only_the_classes_that_it_saw(present):
    features, labels = blobs(0, classes=len(present))
    x, y = 1e4 + 50 * torch.from_numpy(features), torch.tensor(present)[labels]
    assert torch.equal(torch.nn.functional.linear(x, *fit_svm(x, y, 4, 1.0)).argmax(1), y)


def different_classes():
    image_folders(domains=["a"], classes=["x", "y"], each=8)
    image_folders(domains=["b"], classes=["p", "q", "r"], each=8)
    image_folders(domains=["new"], classes=["k", "l", "m"], each=10)


@pytest.mark.slow
def test_every_heterogeneous_method_trains_a_head_for_each_source(project):
    different_classes()
    study(protocol="transfer", sources=["a", "b"], methods=METHODS)
    results = run_here()
    table = make_table(results)
    assert [h.title for h in table.columns[:3]] == ["No training", "AGG concat", "AGG mean"]
    assert len(table.columns) == 13
    assert all(cell.mean > 80 for cell in table.rows[0].cells)
    for run in list(results.plan.runs.values())[1:]:
        assert results.runs[run.id]["selected"]["accuracy"] > 80
        heads = model.load(results.records.weights(run)).network.heads
        assert [head.out_features for head in heads] == [2, 3]


def test_concat_and_mean_join_the_trained_features_with_the_initial_ones(project):
    different_classes()
    study(protocol="transfer", sources=["a", "b"], seeds=[5])
    results = run_here()
    runs = list(results.plan.runs.values())
    untrained, trained = (model.load(results.records.weights(run)) for run in runs)
    target = Store(results.plan.prepared(results.study.network, "new"))
    x = torch.from_numpy(np.array(target.inputs))
    before, after = (m.network.features(m.preprocess(x)) for m in (untrained, trained))
    assert not torch.equal(before, after)
    evaluator = Evaluator(results.plan, CPU)

    def probed(run, how):
        task = ScoringTask(evaluator, results.plan.evaluations_of[run.id][0])
        assert task.target().path == target.path
        return probe.Probe(probe.ProbeSettings(), how).features(task)

    expected = {
        "concat": torch.cat([after, before], 1),
        "mean": (after + before) / 2,
        "alone": after,
    }
    for how, features in expected.items():
        assert torch.equal(probed(runs[1], how), features)
    assert torch.equal(probed(runs[0], "alone"), before)


def test_the_svm_never_sees_the_part_that_it_is_scored_on(project, monkeypatch):
    different_classes()
    study(protocol="transfer", sources=["a", "b"])
    results, sizes = run_here(), []
    monkeypatch.setattr(
        probe, "fit_svm", lambda x, *rest: sizes.append(len(x)) or fit_svm(x, *rest)
    )
    target = Store(results.plan.prepared(results.study.network, "new"))
    score = probe.score(torch.randn(30, 4), target, probe.ProbeSettings(), SplitSettings(), 0, [])
    assert (score["samples"], sizes) == (6, [16] * 12 + [24])


def test_given_features_are_their_own_baseline(project):
    Path("data/mine").mkdir()
    for seed, domain in enumerate("abc"):
        features, labels = blobs(seed, classes=2 + seed)
        np.savez(f"data/mine/{domain}.npz", x=features, y=[f"{domain}{y}" for y in labels])
    study(protocol="transfer", sources=["a", "b"])
    table = make_table(run_here())
    assert [column.key for column in table.columns] == ["pretrained", "agg/concat", "agg/alone"]
    assert table.rows[0].cells[0].mean == 100


def test_a_method_that_needs_shared_classes_is_refused(project):
    different_classes()
    study(protocol="transfer", sources=["a", "b"], methods=["epi_fcr"])
    with pytest.raises(UserError, match="Epi-FCR needs the sources to share their classes.*epi_r"):
        plan_of()
