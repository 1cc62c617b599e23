"""Tables as people really have them: each is read rightly, or refused with the reason."""

import gzip
import hashlib
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    DOMAINS,
    counts,
    own,
    plan_of,
    put,
    run_here,
    score_rows,
    snakemake,
    study,
    told,
    window_files,
)

import epidg
from epidg import stages
from epidg.data.readers.parsing import formats
from epidg.errors import UserError
from epidg.plan import digests
from epidg.records.pending import Work
from epidg.report.results import Results
from epidg.stages.runtime import Runtime


def table(seed=0, rows=12):
    values = np.random.default_rng(seed).normal(0, 0.3, (rows, 3)).round(4)
    values[1::2, 0] += 2
    return pd.DataFrame(values, columns=list("abc")).assign(label=["no", "yes"] * (rows // 2))


def tables(change=lambda frame: frame, rows=12, **options):
    for seed, domain in enumerate(DOMAINS):
        put(f"data/mine/{domain}.csv", change(table(seed, rows)).to_csv(index=False, **options))


def one_table(change=lambda frame: frame, domains=DOMAINS):
    frames = [table(seed).assign(domain=domain) for seed, domain in enumerate(domains)]
    put("data/mine/all.csv", change(pd.concat(frames, ignore_index=True)).to_csv(index=False))


def arff(frame):
    head = "% a comment\n@relation r\n" + "".join(f"@attribute {c} numeric\n" for c in "abc")
    return f"{head}@attribute faulty {{no,yes}}\n@data\n{frame.to_csv(index=False, header=False)}"


def workbook(path, frame):
    frame.to_excel(path, index=False, startrow=2, startcol=1)


WRITERS = {
    "csv.gz": lambda path, frame: frame.to_csv(path, index=False),
    "csv.zip": lambda path, frame: frame.to_csv(path, index=False),
    "tsv.xz": lambda path, frame: frame.to_csv(path, index=False, sep="\t"),
    "txt": lambda path, frame: frame.to_csv(path, index=False),
    "data": lambda path, frame: frame.to_csv(path, index=False, header=False),
    "xlsx": workbook,
    "arff": lambda path, frame: put(path, arff(frame)),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_is_the_same_data_alone_or_among_others(project, ending):
    tables()
    clean = own().identity().digests
    put("data/mine/README.txt", "Three sites, see the paper.")
    for seed, domain in enumerate(DOMAINS):
        Path(f"data/mine/{domain}.csv").unlink()
        WRITERS[ending](Path(f"data/mine/{domain}.{ending}"), table(seed))
        assert own().identity().digests == clean
    assert "not a table: README.txt" in told(own())


def test_the_digest_is_that_of_format_1(project):
    tables()
    digest, frame = hashlib.sha256(), table()
    for number, (*values, label) in enumerate(frame.itertuples(index=False), 1):
        row = hashlib.sha256(np.float32(values).tobytes()).hexdigest()
        digest.update(json.dumps([f"row_{number}", label, "", "", row]).encode())
    assert own().identity().digests["north"] == digest.hexdigest()[:16]


def test_notes_and_copies_beside_the_data_are_named_and_change_nothing(project):
    tables()
    clean = own().identity().digests
    put("data/mine/todo.txt", "Ask about the third site.\nThen rerun.")
    workbook("data/mine/north.xlsx", table())
    assert own().identity().digests == clean
    assert "samples: todo.txt" in told(own()) and "another format: north.xlsx" in told(own())


def test_each_sheet_of_a_workbook_is_a_domain(project):
    tables()
    with pd.ExcelWriter("data/book.xlsx") as book:
        pd.DataFrame({"About": ["Made in May"]}).to_excel(book, sheet_name="Notes", index=False)
        for seed, domain in enumerate(DOMAINS):
            table(seed).to_excel(book, sheet_name=domain, index=False)
    assert own("data/book.xlsx").identity().digests == own().identity().digests
    assert "samples: sheet Notes" in told(own("data/book.xlsx"))


def test_a_sheet_may_have_numbers_as_text_beside_real_ones(project):
    frame = table()
    workbook("data.xlsx", frame.assign(b=frame.b.map("{:.4f}".format).str.replace(".", ",")))
    assert own("data.xlsx").domain("data").contents.tolist() == np.float32(frame[[*"abc"]]).tolist()


def test_a_large_domain_is_hashed_by_columns_unless_the_study_has_runs_by_rows(
    project, monkeypatch
):
    tables()
    study(targets="west")
    plan = plan_of()
    digests.record(plan.study, plan.dataset, plan.digests)
    monkeypatch.setattr("epidg.data.own.MANY_ROWS", 10)
    shutil.rmtree(".snakemake")
    assert not plan_of().runs.keys() & plan.runs.keys()
    recorded = json.loads((file := Path("results/mine/data.json")).read_text())
    del recorded["data"]["hashes_rows"]
    put(file, json.dumps(recorded))
    assert plan_of().runs.keys() == plan.runs.keys()


def test_svmlight_files_of_unequal_widths(project):
    put("data/mine/north.svmlight", "1 1:3 2:1\n-1 2:5\n")
    put("data/mine/south.dat", "+1 4:2 # a comment\n-1 1:1\n")
    assert own().domain("north").contents.tolist() == [[3, 1, 0, 0], [0, 5, 0, 0]]
    assert counts(own())["south"] == {"1": 1, "-1": 1}


def test_a_compressed_table_over_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(formats, "MAX_UNPACKED", 1000)
    put("data/mine/north.csv.gz", gzip.compress(b"1,2\n" * 1000))
    with pytest.raises(UserError, match="north.csv.gz unpacks to over 1,000 bytes"):
        own().identity()


def test_a_first_row_with_gaps_is_no_title(project):
    tables(header=False)
    put("data/mine/north.csv", ",,0.06,no\n" + table().iloc[1:].to_csv(index=False, header=False))
    assert counts(own())["north"] == {"no": 6, "yes": 6}
    assert "Gaps are filled from the sources' training rows, in column 1, column 2" in told(own())


def test_the_axis_y_is_no_label_and_a_continuous_label_is_refused(project):
    tables(lambda frame: frame.set_axis(["x", "y", "z", "activity"], axis=1))
    assert "the label from activity" in told(own()) and "3 features: x, y, z" in told(own())
    with pytest.raises(UserError, match="the label, y, has 36 .* regression is not supported"):
        own(columns={"label": "y"}).identity()


@pytest.mark.parametrize(("name", "numbers"), [("No.", range(1, 37)), ("n", [*range(12)] * 3)])
def test_a_row_counter_is_left_out_unless_the_study_lists_it(project, name, numbers):
    one_table(lambda frame: frame.assign(**{name: list(numbers)}))
    assert own().identity().shape == [3] and f": column {name}." in told(own())
    assert own(columns={"ignore": name}).identity().shape == [3]
    assert own(columns={"features": ["a", name]}).identity().shape == [2]


def test_domains_keep_their_zeros_and_a_merge_is_announced(project):
    one_table(domains=["007", "07", "010", "A", "a"])
    assert list(counts(own())) == ["007", "07", "010", "A"]
    assert "'A', 'a' are taken as one" in told(own())
    study(targets=["010"])
    assert list(plan_of().splits.values()) == [["010"]]


def test_runs_of_format_1_on_a_domain_without_its_zeros_stay_finished(project):
    one_table(domains=["1", "2", "3"])
    study(targets="3")
    run_here()
    one_table(domains=["01", "02", "03"])
    assert plan_of().runs.keys() == run_here().runs.keys() and plan_of().domains == ["1", "2", "3"]


def test_rows_without_a_label_are_named_and_are_no_class(project):
    one_table(lambda frame: frame.assign(label=["NA", 1, 0] * 12))
    assert counts(own())["west"] == {"1": 4, "0": 4}
    assert "not labelled: all.csv line 2, all.csv line 5" in told(own())
    one_table(lambda frame: frame.assign(label=["NA", "EU", "AS"] * 12))
    with pytest.raises(UserError, match="'NA' may be a class.*label_map"):
        own().identity()
    assert len(counts(own(label_map={"NA": "NA"}))["west"]) == 3
    assert len(counts(own(label_map={"NA": None}))["west"]) == 2


def test_label_map_and_the_guard_on_numbering(project):
    tables(lambda frame: frame.assign(label=[0, 1, 2] * 4))
    clean = own().identity().digests
    put("data/mine/west.csv", table(2).assign(label=[3, 1, 2] * 4).to_csv(index=False))
    with pytest.raises(UserError, match="If only 3 stands for 0, set `label_map: {west: {3: 0}}`"):
        own().identity()
    assert own(label_map={"west": {"3": "0"}}).identity().digests == clean
    assert counts(own(label_map={"2": "1", "3": "0"}))["west"] == {"0": 4, "1": 8}
    with pytest.raises(UserError, match="names the label '9'"):
        own(label_map={"9": "1"}).identity()
    one_table(lambda frame: frame.assign(label=(frame.domain == "west").astype(int)))
    assert counts(own("data/mine/all.csv"))["west"] == {"1": 12}


def test_numbers_as_splits(project):
    one_table(lambda frame: frame.assign(split=[0, 0, 1, 2] * 9))
    assert Counter(own().domain("west").parts) == {"train": 6, "val": 3, "test": 3}
    one_table(lambda frame: frame.assign(split=[0, 1, 1] * 12))
    with pytest.raises(UserError, match="line 2: the split is '0'.*split_map"):
        own().identity()
    parts = own(split_map={"0": "test", "1": "train"}).domain("west").parts
    assert Counter(parts) == {"train": 8, "test": 4}


def test_the_encoding_is_shown_and_can_be_set(project):
    text = table().assign(label=["кошка", "собака"] * 6).to_csv(index=False)
    put("data/mine/north.csv", text.encode("cp1251"))
    assert "encoding: cp1252" in told(own())
    assert counts(own(encoding="cp1251"))["north"] == {"кошка": 6, "собака": 6}
    with pytest.raises(UserError, match="unknown encoding"):
        own(encoding="klingon").identity()


def test_a_copied_domain_is_refused_and_chance_is_no_copy(project):
    tables()
    shutil.copy("data/mine/north.csv", "data/mine/west.csv")
    study(targets="west")
    with pytest.raises(UserError, match="12 of the 12 samples of 'west' are in north too"):
        plan_of()
    tables(lambda frame: frame.assign(**frame[list("abc")].mul(3).round()), rows=200)
    assert not own().identity().overlaps


def test_the_order_of_a_targets_columns_has_no_say(project):
    tables()
    study(targets="north")
    before = plan_of().runs.keys()
    put("data/mine/north.csv", table().iloc[:, ::-1].to_csv(index=False))
    assert plan_of().runs.keys() == before


def test_models_know_the_columns_by_their_corrected_names(project):
    tables(lambda frame: frame.set_axis(["c", "b", "a", "label"], axis=1), rows=60)
    study(targets="west")
    run_here()
    tables(rows=60)
    model, frame = epidg.load(score_rows(run_here())[0]["model"]), table(2, 60)
    assert (model.predict(frame) == frame.label).mean() > 0.9
    shutil.rmtree("data/prepared")
    assert plan_of().runs.keys() == run_here().runs.keys() and len(run_here().runs) == 1
    row = frame.iloc[0]
    assert model.preprocess(row[::-1]).tolist() == pytest.approx(list(row[:3]))


@pytest.mark.slow
def test_a_table_is_parsed_once(project, monkeypatch):
    tables()
    study()
    work = Work(plan_of())
    monkeypatch.delattr(formats, "parse")
    stages.run_all(work, Runtime())
    assert Results(work.plan).complete

    shutil.rmtree("data/prepared")
    study(seeds=[1])
    shutil.rmtree(".snakemake")
    assert "Warning" not in snakemake()  # its controller stores what it has parsed
    assert len(list(Path("data/prepared").glob("*/*/store.json"))) == 3
    assert [log.read_text() for log in Path("logs/prepared").rglob("*.log")] == [""] * 3


def test_gaps_and_categories_are_fitted_on_the_sources_and_travel_with_the_model(project):
    def write(colours_of_west):
        for seed, domain in enumerate(DOMAINS):
            frame = table(seed, 60).drop(columns="a")
            frame["colour"] = colours_of_west if domain == "west" else ["Red", "blue"] * 30
            frame["rare"] = 1e6 if domain == "west" else np.nan
            frame.loc[::7, "b"] = np.nan
            put(f"data/mine/{domain}.csv", frame.to_csv(index=False, na_rep="?"))

    write(["red", "BLUE"] * 29 + ["green", ""])
    study(dataset={"path": "data/mine", "columns": {"categorical": "colour"}}, targets="west")
    results = run_here()
    [row] = score_rows(results)
    assert row["accuracy"] >= 100 * 58 / 60
    model = epidg.load(row["model"])
    assert list(model.metadata["categories"]["2"]) == ["blue", "red"]
    said = model.predict(pd.read_csv("data/mine/west.csv").iloc[:, ::-1])
    assert list(said) == list(pd.read_parquet(row["predictions"]).prediction)
    write(["pink"] * 60)
    assert plan_of().runs.keys() == results.runs.keys()


def test_windows_reach_the_network_in_their_shape_and_are_scaled_by_channel(project):
    window_files()
    study(network={"name": "conv1d", "filters": [4], "kernel": 3}, targets="west")
    [row] = score_rows(run_here())
    model, west = epidg.load(row["model"]), np.load("data/mine/west.npz")
    assert model.shape == (12, 3)
    assert model.core.preprocess.std.tolist() == pytest.approx([1.5, 15, 150], rel=0.1)
    assert 100 * (model.predict(west["x"]).astype(int) == west["y"]).mean() == row["accuracy"]
    study(network="conv1d")
    with pytest.raises(UserError, match="12 time steps are too short"):
        plan_of()
