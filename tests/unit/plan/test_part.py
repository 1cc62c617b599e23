"""Which evaluations `--method`, `--target` and `--seed` ask for."""

import pytest
from helpers import feature_files, plan_of, study

from epidg.errors import UserError
from epidg.plan.part import evaluations_in
from epidg.project import Part


def cells(**part):
    wanted = evaluations_in(Part(**part), plan_of())
    return {(e.spec.label, e.scorer, e.target, e.run.seed) for e in wanted}


def test_a_cell_starts_no_other_run_even_for_a_figure(project):
    feature_files()
    study(methods=["agg", "epi_fcr"], seeds=[0, 1], figures={"routing": {}})
    one_cell = cells(methods=["Epi-FCR"], targets=["West"], seeds=[1])
    assert one_cell == {("epi_fcr", "accuracy", "west", 1)}
    assert ("epi_fcr", "routing", "", 1) in cells(targets=["west"], seeds=[1])


def test_an_ablation_brings_its_search_and_a_search_its_held_out_sources(project):
    feature_files()
    search = {"space": {"train.lr": [0.1, 0.2]}, "select": "leave_one_source_out"}
    study(methods={"agg": {}, "epi_r": {}, "same": {"settings_from": "agg"}}, search=search)
    assert cells(methods=["same"], targets=["west"]) == {
        ("same", "accuracy", "west", 0),
        ("agg", "accuracy", "west", 0),
        ("agg", "held_out", "north", 0),
        ("agg", "held_out", "south", 0),
    }


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"methods": ["ag"]}, "--method ag: .*mine.yaml has no such method.*agg"),
        ({"targets": ["east"]}, "--target east: .*no such target.*west"),
        ({"seeds": [7]}, "--seed 7: .*no such seed.*0"),
    ],
)
def test_an_unknown_name_is_refused(project, part, message):
    feature_files()
    study()
    with pytest.raises(UserError, match=message):
        cells(**part)
