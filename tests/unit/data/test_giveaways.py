"""Columns that reveal the label, and measurements that only seem to."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import image_folders, own, plan_of, score_rows, study
from sites import FEATURES, SITES, STUDY, accuracy, new, run_new, save, silent, table

import epidg
from epidg.errors import UserError

pytestmark = pytest.mark.usefixtures("project")


def in_order_of_the_label(frame, values):
    return frame.sort_values("label").assign(extra=values).sample(frac=1, random_state=0)


GIVEAWAYS = {
    "an accession number": lambda f, r: in_order_of_the_label(f, r.integers(1, 9, 600).cumsum()),
    "with wide gaps": lambda f, r: in_order_of_the_label(f, r.integers(1, 9999, 600).cumsum()),
    "a clock": lambda f, r: f.assign(extra=0.02 * np.arange(600)),
    "the label in words": lambda f, r: f.assign(extra=f.label.map({0: "home", 1: "died"})),
    "the label in numbers": lambda f, r: f.assign(extra=np.where(f.index < 3, 7, 5 + 2 * f.label)),
    "a finer label": lambda f, r: f.assign(extra=f.label * r.integers(1, 4, 600)),
    "known for one class": lambda f, r: f.assign(extra=f.b.where(f.label == 1)),
    "a copy that one site lacks": lambda f, r: f.assign(extra=f.label.where(f.site != "west")),
    "a finer label with a mark for gaps": lambda f, r: f.assign(
        extra=np.where(r.random(600) < 0.15, -9999, f.label * r.integers(1, 4, 600))
    ),
    "the score that the label was cut from": lambda f, r: in_order_of_the_label(
        f, np.sort(r.normal(size=600))
    ),
    "a date of entry": lambda f, r: in_order_of_the_label(f, pd.date_range("2020", periods=600)),
}


@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_column_that_gives_the_answer_away_is_never_a_feature(random, kind, capsys):
    save(GIVEAWAYS[kind](table(random), random))
    columns = new()["columns"]
    assert (columns["features"], columns["ignore"]) == (FEATURES, ["extra"])
    assert re.search("Skipped, because it is .*: column extra.", capsys.readouterr().out)
    assert re.search("- extra  # It is .*(label|rows)", STUDY.read_text())
    identity = silent(columns={"domain": "site", "categorical": "auto"}).identity()
    assert identity.read_report["features"] == FEATURES and "column extra" in identity.notes[0]


MEASUREMENTS = {
    "floats": lambda f, r: r.normal(10 * f.label, 1),
    "whole numbers": lambda f, r: r.normal(100 + 80 * f.label, 10).round(),
    "large numbers": lambda f, r: r.normal(2e7 + 1e7 * f.label, 5e5).round(),
    "prices": lambda f, r: 500 * r.lognormal(6 + f.label, 1).round(),
    "the years of a panel": lambda f, r: 1800 + np.arange(600) % 200,
    "a good test": lambda f, r: f.label ^ (r.random(600) < 0.05),
}


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_a_measurement_that_separates_the_classes_is_kept(random, kind):
    frame = table(random)
    save(frame.assign(extra=MEASUREMENTS[kind](frame, random)))
    assert silent().identity().shape == [7]


def test_only_the_sources_say_what_gives_the_answer_away(random):
    frame = table(random)
    save(frame.assign(extra=frame.label.where(frame.site == "west")))
    dataset = {"path": "data/mine", "columns": {"domain": "site"}}
    study(dataset=dataset, targets="west")
    assert plan_of().data.shape == [7]
    for targets in (SITES, ["west", "east"]):  # now `west` is a source of some run
        study(dataset=dataset, targets=targets)
        assert plan_of().data.shape == [6]


def noisy(random, truth):
    return np.asarray(truth, int) ^ (random.random(len(truth)) < 0.08)


def gas(frame, random):
    return frame.assign(NO=random.gamma(4, 3 + 9 * frame.label).round(2))


def arm(frame, random):
    return frame.assign(group=np.where(noisy(random, frame.label), "treated", "placebo"))


def school_subject(frame, random):
    hard, easy = (random.choice(names, 900) for names in (["physics", "latin"], ["art", "sport"]))
    return frame.assign(subject=np.where(noisy(random, frame.label), hard, easy))


def diagnoses(frame, random):
    code = random.integers(150, size=900)
    return frame.assign(diagnosis=[f"K{c:03}" for c in code], label=noisy(random, code % 2))


def towns(frame, random):
    population = random.lognormal(10, 1, 180).astype(int).repeat(5)
    return frame.assign(population=population, label=noisy(random, population > 22_000))


def sorted_incomes(frame, random):
    income = random.lognormal(10.5, 0.5, 900).astype(int)
    return frame.assign(income=income, label=noisy(random, income > 36_000)).sort_values("income")


def money(frame, random):
    amount = random.lognormal(7, 0.6, 900)
    return frame.assign(amount=[f"${a:,.2f}" for a in amount], label=noisy(random, amount > 1100))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("add_a_predictor", "doubt", "least"),
    [
        (gas, "", 80),
        (arm, "Its name suggests an id", 85),
        (school_subject, "Its name suggests an id", 85),
        (diagnoses, "A few rows share each value", 70),
        (towns, "A few rows share each value", 80),
        (sorted_incomes, "The file is sorted by it", 85),
        (money, "", 80),
    ],
)
def test_weak_evidence_keeps_a_predictor_and_notes_the_doubt(random, add_a_predictor, doubt, least):
    save(frame := add_a_predictor(table(random, 300), random))
    columns, name = new()["columns"], frame.columns[-1]
    assert columns["features"] == [*FEATURES, name] and "group" not in columns
    comments = re.findall(r"- (\w+)  # (.*)", STUDY.read_text())
    assert [column for column, _ in comments] == ([name] if doubt else [])
    assert all(text.startswith(doubt) for _, text in comments)
    assert accuracy(run_new()) > least


def test_a_mark_of_gaps_holds_in_its_own_column_alone_and_travels_with_the_model(random):
    frame = table(random)
    frame["pain"] = np.where(random.random(600) < 0.1, 99, random.integers(0, 6, 600))
    frame["oxygen"] = np.where(noisy(random, frame.label), random.integers(88, 97, 600), 99)
    save(frame)
    assert new()["missing"] == {"pain": [99]}
    model = epidg.load(score_rows(run_new(targets="west"))[0]["model"])
    row = dict.fromkeys(FEATURES, 0) | {"pain": 99, "oxygen": 99}
    for sample in (row, list(row.values())):
        np.testing.assert_array_equal(model.preprocess(sample)[-2:], [np.nan, 99])
    with pytest.raises(UserError, match="names the column 'pian'.*Did you mean 'pain'"):
        silent(missing={"pian": ["99"]}).identity()


def test_a_count_called_image_is_no_path(random):
    save(table(random).assign(image=random.poisson(0.3, 600)))
    assert new()["columns"]["features"] == [*FEATURES, "image"]


def test_a_placeholder_is_nobodys_id(random, capsys):
    frame, is_unknown = table(random), np.arange(600) % 10 == 0
    save(frame.assign(file_id=np.where(is_unknown, "no_file", [f"f{n}" for n in range(600)])))
    assert new()["columns"]["ignore"] == ["file_id"]
    visits = [f"p{n // 4}" for n in range(600)]
    save(frame.assign(patient=np.where(is_unknown, "unknown", visits)))
    assert new()["columns"]["group"] == "patient" and not plan_of().data.overlaps


def test_epidg_new_says_how_many_samples_will_not_be_scored(random, capsys):
    save(table(random).assign(patient=np.arange(600) % 570))
    new()
    said = capsys.readouterr().out
    assert "60 of the 600 samples will not be scored, because another domain" in said


def test_a_patients_id_beside_images_or_unlisted_features_is_the_group(random):
    save(table(random).assign(patient_id=np.arange(600) // 4))
    assert silent(columns={"domain": "site", "features": FEATURES}).domain("east").groups[4] == "1"
    files = sorted(image_folders("data/scans").rglob("*.png"))
    rows = [(f.relative_to("data/scans"), *f.parts[-3:-1], n // 3) for n, f in enumerate(files)]
    listing = pd.DataFrame(rows, columns=["path", "domain", "label", "patient_id"])
    listing.to_csv("data/scans/all.csv", index=False)
    assert own("data/scans").domain("north").groups[:4] == ["0", "0", "0", "1"]


def test_a_few_groups_are_groups_if_each_domain_has_its_own(random):
    save(table(random).assign(group=np.arange(600) % 4))
    assert silent().identity().read_report["categorical"] == ["group"]
    assert len(set(silent(groups_span_domains=False).domain("east").groups)) == 4
    save(table(random).assign(group=np.arange(600) // 100))
    assert set(silent().domain("east").groups) == {"0", "1"}
