"""Ordinary inputs on which a careless reader loses a clear signal, or invents one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import encoded, own, plan_of, put, run_here, score_rows, study
from sites import FEATURES, SITES, STUDY, accuracy, new, run_new, save, save_by_site, silent, table
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer

import epidg
from epidg.errors import UserError
from epidg.report.tables.results_table import make_table

pytestmark = pytest.mark.usefixtures("project")


def test_a_parquet_index_is_no_feature_and_its_categories_are_categories(random):
    frame = table(random).assign(stage=pd.Categorical(random.integers(3, size=600)))
    frame.index = pd.Index(random.normal(size=600), name="specimen")
    frame.to_parquet(put("data/mine/table.parquet", ""))
    read_report = silent().identity().read_report
    assert (read_report["features"], read_report["categorical"]) == (
        [*FEATURES, "stage"],
        ["stage"],
    )


def test_a_hidden_sheet_is_no_domain_and_one_that_does_not_fit_is_refused(random):
    with pd.ExcelWriter(put("data/mine/table.xlsx", "")) as book:
        for site, rows in table(random, 30).groupby("site"):
            rows.drop(columns="site").to_excel(book, sheet_name=site, index=False)
        table(random, 10).drop(columns="site").to_excel(book, sheet_name="old", index=False)
        book.book["old"].sheet_state = "hidden"
        table(random, 10)[FEATURES].to_excel(book, sheet_name="south", index=False)
    with pytest.raises(UserError, match=r"Sheet south .*skip: \[south\]"):
        own().identity()
    identity = own(skip="south").identity()
    assert list(identity.digests) == SITES and "it is hidden: sheet old" in " ".join(identity.notes)


def test_a_domains_file_that_does_not_match_is_refused(random):
    save_by_site(frame := table(random, 30))
    put("data/mine/south.txt", frame[["a", "b", "label"]].to_csv(index=False))
    with pytest.raises(UserError, match=r"south.txt.*skip: \[south.txt\]"):
        own().identity()
    assert list(own(skip="*.txt").identity().digests) == SITES
    save_by_site(
        frame, lambda rows: rows.rename(columns=dict(zip(FEATURES, "uvwrpq", strict=True)))
    )
    with pytest.raises(UserError, match="west.csv has other names.*match_columns: place"):
        own(skip="*.txt").identity()
    assert own(skip="*.txt", match_columns="place").identity().shape == [6]


def test_minus_999_is_a_gap_in_training_and_in_the_model(random):
    frame = table(random, signal=3)
    frame.loc[::10, "a"] = -999
    save(frame)
    with pytest.raises(UserError, match=r"'a' has -999.*missing: {a: \[-999\]}"):
        silent().identity()
    assert not silent(missing=[]).identity().read_report["gaps"]
    assert new()["missing"] == {"a": [-999]}
    assert accuracy(results := run_new()) > 85
    model = epidg.load(score_rows(results)[0]["model"])
    expected = model.predict_proba(frame.replace(-999, np.nan))
    pd.testing.assert_frame_equal(model.predict_proba(frame), expected)
    np.testing.assert_allclose(model.predict_proba(frame[FEATURES].to_numpy()), expected, atol=1e-6)


def test_na_is_a_category_beside_empty_cells_and_a_gap_in_a_file_from_r(random):
    frame = table(random)
    frame["market"] = np.where(frame.label == 1, "NA", "")
    frame.loc[::10, "market"] = random.choice(["EU", "APAC"], 60)
    save(frame)
    assert accuracy(results := run_new()) > 90
    model = epidg.load(score_rows(results)[0]["model"])
    assert (model.predict(frame).astype(int) == frame.label).mean() > 0.9
    save(frame.assign(market=random.choice(["north", "south", "NA"], 600)))
    assert silent(columns={"domain": "site", "categorical": "auto"}).identity().read_report["gaps"]


@pytest.mark.slow
@pytest.mark.parametrize("spell", ["V{}".format, lambda c: f"V{c}" if c % 7 == 0 else f"{c}.1"])
def test_codes_keep_their_common_values(random, spell):
    frame, code = table(random, 400), np.minimum(random.geometric(0.05, 1200), 120)
    wrong = random.random(1200) < 0.1
    save(frame.assign(diagnosis=list(map(spell, code)), label=(code + wrong) % 2))
    assert accuracy(results := run_new()) > 82
    known = epidg.load(score_rows(results)[0]["model"]).metadata["categories"]["6"]
    assert 40 < len(known) < len(set(code)) - 10


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%d/%m/%Y"])
def test_a_date_is_a_number_of_days(random, spelling):
    week = random.integers(0, 3000, 600)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(7 * week, "D")
    label = (week + random.normal(0, 200, 600) > 1500) * 1
    save(frame := table(random).assign(born=born.strftime(spelling), label=label))
    days = (born - pd.Timestamp("1970-01-01")).days
    assert silent().domain("east").contents[:, 6].tolist() == list(days[:200])
    if spelling == "%d/%m/%Y":
        assert accuracy(results := run_new()) > 90
        model, row = epidg.load(score_rows(results)[0]["model"]), dict(frame.iloc[0])
        assert model.preprocess(row | {"born": "01/02/1970"})[6] == 31


def test_a_date_that_could_be_two_is_refused(random):
    save(table(random).assign(seen=[f"0{n % 9 + 1}/0{n % 7 + 1}/2020" for n in range(600)]))
    with pytest.raises(UserError, match="line 2: in '01/01/2020'.*date_order: day"):
        new()
    assert "dataset:" in STUDY.read_text()  # so that the cure has a place
    assert silent(date_order="month").identity().read_report["dates"] == ["seen"]


def test_a_column_that_one_site_has_is_named_as_not_used(random):
    save_by_site(table(random), lambda rows: rows.assign(g=1.5))
    assert "in only some of the files: column g" in " ".join(own().identity().notes)
    assert new()["columns"]["features"] == FEATURES


def test_labels_that_one_site_spells_otherwise_are_refused_with_the_map(random):
    frame = table(random)
    frame["label"] = frame.label.map({0: "no", 1: "yes"})
    save_by_site(frame, lambda rows: rows.assign(label=rows.label.str[0].str.upper()))
    with pytest.raises(UserError, match="`label_map: {west: {n: no, y: yes}}`"):
        new()
    study(dataset={"path": "data/mine", "label_map": {"west": {"n": "no", "y": "yes"}}})
    assert list(plan_of().class_counts) == ["no", "yes"]


def test_a_file_that_counts_from_1_and_lacks_a_class_is_refused(random):
    frame = table(random).assign(label=random.integers(4, size=600))
    save_by_site(frame, lambda rows: rows.query("label != 1").assign(label=rows.label + 1))
    with pytest.raises(UserError, match="first_label: {east: 0, north: 0, west: 1}"):
        own().identity()


@pytest.mark.parametrize(
    "typed", ["benign.", "ｂｅｎｉｇｎ", "bengin", "**benign**", "benign\u200b"]
)
def test_a_label_that_is_typed_otherwise_once_is_refused_with_its_line(random, typed):
    frame = table(random)
    frame["label"] = frame.label.map({0: "benign", 1: "malignant"}).mask(frame.index == 7, typed)
    save(frame)
    with pytest.raises(UserError, match=r"\(table.csv line 9\) looks like 'benign'"):
        silent().identity()
    assert len(silent(label_map={typed: typed}).identity().counts["east"]) == 3


def test_labels_that_are_codes_keep_their_spelling(random):
    codes = ["7.1", "7.10", "007", "7"]
    save(table(random).assign(label=random.choice(codes, 600)))
    assert sorted(epidg.load(score_rows(run_new())[0]["model"]).classes) == sorted(codes)
    Path("data/mine/table.csv").unlink()
    save_by_site(table(random), lambda rows: rows.assign(label=rows.label.map("0{}".format)))
    assert all(sorted(counts) == ["0", "1"] for counts in own().identity().counts.values())


def test_arff_has_nominal_types_quoted_values_and_sparse_rows():
    head = "@relation r\n@attribute 'the dose' numeric\n@attribute pain {1,2,3}\n"
    head += "@attribute domain {'St. Mary, east',west}\n@attribute label {0,1}\n@data\n"
    put("data/mine/table.arff", head + "{0 1.5, 1 3, 3 1}\n{2 west}\n?,2,'St. Mary, east',0\n")
    identity, east = own().identity(), own().domain("St. Mary, east")
    assert identity.read_report["categorical"] == ["pain"] and east.labels == ["1", "0"]
    np.testing.assert_array_equal(east.contents[:, 0], [1.5, np.nan])
    assert own().column_metadata("west")["categories"] == {"1": ["1"]}


def test_svmlight_may_start_with_a_row_of_zeros():
    put("data/mine/east.svmlight", "0\n1 1:0.5 2:3\n")
    assert own().domain("east").contents.tolist() == [[0, 0], [0.5, 3]]


def test_word_counts_get_tf_idf_a_sparse_store_and_a_model_that_takes_them_sparse(random):
    labels = random.integers(2, size=600)
    rates = np.where(np.arange(400) < 20, 0.02 + 0.3 * labels[:, None], 0.03)
    counts = scipy.sparse.csr_array(random.poisson(rates))
    for number, site in enumerate(SITES):
        file = put(f"data/mine/{site}.svmlight", "")
        dump_svmlight_file(counts[number::3].toarray(), labels[number::3], str(file))
    results = run_new(targets="west")
    assert "TF-IDF" in make_table(results).caption and accuracy(results) > 85
    stored, given = (
        sum(file.stat().st_size for file in Path("data").rglob(pattern))
        for pattern in ("inputs.bin", "*.svmlight")
    )
    assert stored < 2 * given
    [row] = score_rows(results)
    model = epidg.load(row["model"])
    scored = pd.read_parquet(row["predictions"]).prediction
    assert list(model.predict(counts[2::3])) == list(scored.astype(int))
    scaling = model.core.preprocess
    scaling.fit(lambda: [counts.toarray().astype("f4")])
    expected = TfidfTransformer().fit_transform(np.log1p(counts.toarray())).toarray()
    np.testing.assert_allclose(scaling(model.preprocess(counts[[0]])[None])[0], expected[0], 1e-5)


def test_dim_16_bit_images_are_scaled_by_the_sources_range_and_so_is_new_data(random):
    for site, label, number in np.ndindex(3, 2, 10):
        pixels = random.integers(20 + 60 * label, 80 + 60 * label, (32, 32), "uint16")
        put(f"data/mine/{SITES[site]}/class{label}/{number}.png", encoded(pixels))
    put("data/mine/west/class1/bright.png", encoded(np.full((32, 32), 60_000, "uint16")))
    study(targets="west", train={"steps": 150, "optimizer": "adam", "lr": 0.01})
    [row] = score_rows(run_here())
    model = epidg.load(row["model"])
    assert row["accuracy"] == 100 and model.metadata["reading"] == {"levels": [0, 191]}
    files = [f"data/mine/west/class{label}/0.png" for label in (0, 1)]
    assert list(model.predict(files)) == ["class0", "class1"]


def test_domains_of_a_few_rows_are_left_out_by_epidg_new(random):
    frame = table(random, 1500)
    frame.loc[:1, "site"] = "tiny"
    save(frame)
    new()
    assert plan_of().domains == SITES


def test_another_studys_results_rename_no_domain(random):
    save(table(random).replace({"east": "007", "north": "008"}))
    study(dataset={"path": "data/mine", "columns": {"domain": "site"}})
    put("results/other/domains/7-abc.json", "{}")
    assert plan_of().domains == ["007", "008", "west"]
