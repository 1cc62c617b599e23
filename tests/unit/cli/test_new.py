"""`epidg new`, and the frames of `epidg.results`."""

import re
from pathlib import Path

import pytest
import yaml
from helpers import image_folders, patient_study, patients, plan_of, put, run_here, window_files

import epidg
from epidg.cli.new import write_study
from epidg.errors import UserError


def written(path, **roles):
    write_study("mine", Path(path).resolve(), **roles)
    return yaml.safe_load(Path("config/studies/mine.yaml").read_text())


def test_every_column_gets_its_role(project):
    frame = patients().rename(columns={"id": "No."})
    frame.insert(2, "patient_id", frame["No."] // 2)
    frame.insert(3, "remark", [f"seen on day {number}" for number in frame["No."]])
    put("data/all.csv", "Export of May\n\n" + frame.to_csv(index=False, sep=";", decimal=","))
    study = written("data/all.csv")
    assert study["dataset"] == {
        "path": "data/all.csv",
        "columns": {
            "domain": "hospital",
            "label": "outcome",
            "group": "patient_id",
            "features": ["age", "smoker", "pressure"],
            "categorical": ["smoker"],
            "ignore": ["No.", "remark"],
        },
    }
    assert study["methods"][:3] == ["majority", "logistic", "boosting"]
    with pytest.raises(UserError, match="mine.yaml exists"):
        written("data/all.csv")


def test_in_doubt_it_asks_and_writes_nothing(project):
    frame = patients().rename(columns={"hospital": "ward", "smoker": "category"})
    put("data/all.csv", frame.to_csv(index=False))
    with pytest.raises(UserError, match="Add `--domain COLUMN`. It may be ward"):
        written("data/all.csv")
    with pytest.raises(UserError, match="Add `--label COLUMN`. It may be outcome, category"):
        written("data/all.csv", domain="ward")
    assert not Path("config/studies/mine.yaml").exists()
    columns = written("data/all.csv", domain="ward", label="outcome")["dataset"]["columns"]
    assert columns["categorical"] == ["category"]


@pytest.mark.parametrize(("data", "network"), [(image_folders, "dinov2"), (window_files, "conv1d")])
def test_the_network_suits_the_samples(project, data, network):
    assert written(data())["network"]["name"] == network


def test_the_comment_on_images_gives_a_line_for_the_faster_network(project):
    written(image_folders())
    text = Path("config/studies/mine.yaml").read_text()
    [line] = re.findall(r"(?m)^# (network: .*\n)", text)
    put("config/studies/mine.yaml", re.sub(r"(?m)^network:\n(  .*\n)+", line, text))
    network = plan_of().study.network
    assert (network.name, network.weights, network.frozen) == ("resnet18", "torchvision", True)


def test_a_script_that_names_no_network_keeps_the_one_that_its_runs_have(project, monkeypatch):
    monkeypatch.setattr("epidg.workflow.from_python.launch", lambda name: None)
    epidg.run({"dataset": {"path": str(image_folders())}}, name="mine")
    assert plan_of().study.network.name == "resnet18"


def test_many_domains_get_folds(project):
    put("data/all.csv", patients([20] * 12).to_csv(index=False))
    assert written("data/all.csv")["protocol"] == "k_fold" and len(plan_of().splits) == 5


def test_results_give_settings_and_curves(project):
    patient_study(patients(), targets="site0", methods=["agg", "logistic"])
    record, _ = run_here().runs.values()
    assert list(epidg.results(settings=True)["train.lr"]) == [0.01, 0.01]
    curves = epidg.results("mine", curves=True).query("method == 'agg'").groupby("curve").value
    assert list(curves.get_group("loss.agg")) == [point["agg"] for point in record["curve"]]
    assert curves.get_group("validation").max() == record["selected"]["accuracy"]
