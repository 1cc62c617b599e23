"""The quantities by which claims compare methods: flatness and routing."""

from statistics import fmean

import numpy as np
import pytest
from helpers import feature_files, made_up_run, plan_of, run_here, study

from epidg.records.records import TRAINING, Records
from epidg.report.claims import verdicts
from epidg.report.results import Results

BOTH = {"methods": ["agg", "epi_fcr"], "targets": "west", "seeds": [0, 1]}
FLATTER = {"text": "flatter", "measure": "flatness", "beats": {"epi_fcr": "agg"}}
ROUTES = {"text": "routes", "measure": "routing", "beats": {"epi_fcr": "agg"}}


def flatness_of(curves):
    """Compare records without blocks, of four classes. `curves` has each method's accuracies."""
    feature_files()
    study(**BOTH, figures=["weight_noise"], claims=[FLATTER])
    plan = plan_of()
    records = Records(plan)
    for e in plan.evaluations:
        curve = curves[e.spec.label]
        score = {"accuracy": curve[0], "classes": list("abcd")}
        if e.scorer == "weight_noise":
            score = {"levels": [0, 1, 2], "accuracies": [[accuracy] for accuracy in curve]}
        records.write(e.run, TRAINING, made_up_run())
        records.write(e.run, e.name, score | {"samples": 1000})
    [verdict] = verdicts(Results(plan))
    [comparison] = verdict.comparisons.values()
    return comparison


def test_the_more_accurate_model_is_not_less_flat_when_noise_leaves_both_guessing(project):
    comparison = flatness_of({"agg": [65, 45, 25], "epi_fcr": [95, 60, 25]})
    assert comparison.difference == pytest.approx(0)
    assert comparison.margin > 10  # the bound, as the records have no blocks


def test_a_model_that_keeps_more_of_its_lead_is_flatter(project):
    comparison = flatness_of({"agg": [65, 45, 25], "epi_fcr": [65, 65, 45]})
    assert comparison.difference == pytest.approx(75 - 25)
    assert comparison.sign == 1


def test_a_model_that_only_guesses_settles_nothing(project):
    assert flatness_of({"agg": [25, 25, 25], "epi_fcr": [65, 65, 45]}).sign == 0


def test_the_figures_records_hold_the_jackknife_of_what_claims_compare(project):
    feature_files()
    figures = {"routing": {}, "weight_noise": {"levels": [0.5, 2], "draws": 2}}
    study(**BOTH, figures=figures, claims=[FLATTER, ROUTES])
    results = run_here()

    def jackknife(score, name):
        return np.array(score["without_each_block"][name].split(), float)

    for (_, noise), (_, plain) in zip(results.planned("weight_noise"), results.scored, strict=True):
        assert jackknife(noise, "clean") == pytest.approx(jackknife(plain, "accuracy"))
        noisy = jackknife(noise, "noisy")
        assert noisy.std() > 0
        assert noisy.mean() == pytest.approx(np.mean(noise["accuracies"][1:]), abs=0.1)
    for _, routing in results.planned("routing"):
        for role in ("baseline", "episodic"):
            for path in ("extractor", "classifier"):
                mean = fmean(route[path] for route in routing["routes"] if route["model"] == role)
                assert jackknife(routing, f"{role} {path}").mean() == pytest.approx(mean, abs=0.2)
    assert all(c.interval for verdict in verdicts(results) for c in verdict.comparisons.values())
