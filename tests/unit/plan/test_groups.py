"""A group lies on one side of every split, across domains too, and after the study."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import encoded, plan_of, put, run_here, score_rows, study
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from epidg.cli import use
from epidg.cli.use import evaluate
from epidg.data.splits import SplitSettings, joint_parts
from epidg.errors import UserError
from epidg.plan.listing import describe_run
from epidg.stages.training import split_of

SITES = ["east", "north", "west"]
NEAREST = {
    "method": "sklearn",
    "estimator": "sklearn.neighbors.KNeighborsClassifier",
    "params": {"n_neighbors": 1},
}


def visits(patients, sites=SITES, seed=1):
    """Each patient is seen at each site. A patient can be recognised, but the labels are noise."""
    people = np.random.default_rng(0).normal(size=(1000, 7))[list(patients)]
    frame = pd.DataFrame(people[:, :6], columns=list("abcdef"))
    frame = frame.assign(label=(people[:, 6] > 0).astype(int), who=[f"p{n}" for n in patients])
    frame = pd.concat([frame.assign(site=site) for site in sites], ignore_index=True)
    frame[list("abcdef")] += np.random.default_rng(seed).normal(0, 0.02, (len(frame), 6))
    return frame


def grouped_study(frame, dataset=(), **changes):
    put("data/visits.csv", frame.to_csv(index=False))
    columns = {"domain": "site", "group": "who"}
    dataset = {"path": "data/visits.csv", "columns": columns, **dict(dataset)}
    study(dataset=dataset, **{"methods": {"nearest": NEAREST}, "protocol": "deploy"} | changes)


def evaluated(capsys, model, path):
    """Each domain's line of its accuracy, and the messages."""
    capsys.readouterr()
    evaluate(Path(model), Path(path), "cpu", {})
    printed = capsys.readouterr()
    lines = pd.read_csv(io.StringIO(printed.out))
    return lines.drop_duplicates("domain").set_index("domain"), printed.err


ROWS = st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("pqrstuvw")), min_size=1)


@given(st.lists(st.tuples(ROWS, st.sets(st.sampled_from("pqr"))), min_size=2, max_size=4))
def test_no_group_is_trained_on_in_one_source_and_validated_on_in_another(sources):
    manifests = {}
    for number, (rows, given_validation) in enumerate(sources):
        rows = [*rows, ("a", "stuv"[number])]
        labels, groups = np.array(rows, object).T
        parts = np.array(["val" if g in given_validation else "" for g in groups], object)
        manifests[str(number)] = {"label": labels, "group": groups, "part": parts}
    try:
        parts = joint_parts(manifests, SplitSettings(), 0)
    except UserError as error:
        assert "Nothing is left to validate on" in str(error)
        return
    trained, validated = (
        {group for d in parts for group in manifests[d]["group"][parts[d] == part]}
        for part in ("train", "val")
    )
    assert validated and not trained & validated
    assert all("train" in source_parts for source_parts in parts.values())


def test_a_deployed_model_scores_as_chance_on_noise_during_and_after_the_study(project, capsys):
    grouped_study(visits(range(400)))
    results = run_here()
    [record], rows = results.runs.values(), score_rows(results)
    assert record["selected"]["accuracy"] < 65 and all(row["accuracy"] < 65 for row in rows)
    assert [row["samples"] for row in rows] == [record["data"][s]["validation"] for s in SITES]
    assert all(75 <= row["samples"] <= 90 for row in rows)

    use.export(Path(rows[0]["model"]), Path("model.safetensors"), False)
    for made in ("results", "data/prepared"):
        shutil.rmtree(made)
    later = visits(range(200, 700), ["south"], seed=2)
    later.to_csv("later.csv", index=False)
    scores, _ = evaluated(capsys, "model.safetensors", "later.csv")
    assert (scores.left_out["south"], scores.samples["south"]) == (200, 300)
    assert scores.value["south"] < 60
    later.drop(columns="who").to_csv("later.csv", index=False)
    assert "had groups and south has none" in evaluated(capsys, "model.safetensors", "later.csv")[1]


def test_where_each_domain_numbers_its_own_groups_a_name_counts_only_there(project, capsys):
    grouped_study(visits(range(50)), {"groups_span_domains": False})
    model = score_rows(run_here())[0]["model"]
    visits(range(30, 90), ["east", "south"], seed=2).to_csv("later.csv", index=False)
    scores, said = evaluated(capsys, model, "later.csv")
    assert dict(scores.left_out) == {"east": 20, "south": 0}
    assert "south shares the names of 20 groups" in said


def test_only_runs_whose_sources_could_cut_a_group_get_a_new_name(project):
    def renamed(frame, **changes):
        """The sources of the runs that are not named as when each source was split alone."""
        grouped_study(frame, protocol="leave_one_out", **changes)
        plan = plan_of()
        return {
            run.sources
            for run in plan.runs.values()
            if "groups" in describe_run(plan, run.spec, run.sources)
        }

    east_and_north = [visits(range(40), ["east"]), visits(range(20, 60), ["north"], 2)]
    frame = pd.concat([*east_and_north, visits(range(60, 90), ["west"])])
    assert renamed(frame) == {("east", "north")}
    assert not renamed(frame, dataset={"groups_span_domains": False})
    frame["split"] = np.where(frame.who.str.endswith("0"), "val", "train")
    assert not renamed(frame)
    assert renamed(frame, split="random") == {("east", "north")}
    frame.loc[(frame.who == "p21") & (frame.site == "east"), "split"] = "val"
    assert renamed(frame, targets="west") == {("east", "north")}
    results = run_here()
    east = split_of(results.plan, *results.plan.runs.values()).validation[0]
    assert sorted(east.store.manifest["group"][east.index]) == ["p0", "p10", "p20", "p30"]


def test_evaluate_leaves_out_resized_copies_in_the_project_and_says_so_outside(
    project, capsys, monkeypatch, tmp_path
):
    random = np.random.default_rng(0)
    for number in range(100):
        image = Image.fromarray(random.integers(0, 255, (4, 4, 3), "uint8")).resize((64, 64))
        if number < 60:
            put(f"data/mine/{SITES[number % 3]}/c{number % 2}/{number}.png", encoded(image))
        if number >= 45:
            smaller = encoded(image.resize((48, 48)), "JPEG", quality=80)
            put(f"new/c{number % 2}/{number}.jpg", smaller)
    study(protocol="deploy", network={"name": "mlp", "hidden": [4], "image_size": 32})
    model = Path(score_rows(run_here())[0]["model"])
    use.export(model, Path("model.pt2"), False)
    for file in (model, "model.pt2"):
        scores, said = evaluated(capsys, file, "new")
        assert (scores.left_out["new"], scores.samples["new"]) == (15, 40)
        assert "Cannot check" not in said
    monkeypatch.chdir(tmp_path)
    scores, said = evaluated(capsys, project / model, project / "new")
    assert scores.samples["new"] == 55 and "Cannot check for overlap" in said
