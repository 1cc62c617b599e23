"""The reference runs, beside the papers' figures and beside a user's own."""

import shutil
from pathlib import Path

import pytest
from helpers import command, made_up_run, plan_of, put, steady_score

from epidg.errors import UserError
from epidg.plan.departures import departures
from epidg.records import reference
from epidg.records.records import TRAINING, Records
from epidg.report import stamps
from epidg.report.html import page
from epidg.report.papers import markdown, scoreboard
from epidg.report.results import Results
from epidg.report.tables import formats
from epidg.report.tables.quoting import verdict_on
from epidg.report.tables.results_table import make_table
from epidg.study.papers import published_tables

PAPER = {"agg": 79.1, "epi_fcr": 81.5}
PACS = ("art_painting", "cartoon", "photo", "sketch")


def record(plan, offsets, seeds=(0, 1, 2), targets=PACS, **metadata):
    """Made-up records, whose mean over three seeds is the paper's average plus an offset."""
    for e in plan.evaluations:
        if e.spec.label in offsets and e.run.seed in seeds and e.target in targets:
            accuracy = PAPER[e.spec.label] + offsets[e.spec.label] + e.run.seed - 1
            run = made_up_run(**metadata)
            Records(plan).write(e.run, TRAINING, run)
            Records(plan).write(e.run, e.name, steady_score(accuracy))


@pytest.fixture
def table4(no_reference):
    put(no_reference / "pacs_resnet18/study.yaml", Path(STUDY).read_text())
    return reference.plan_of("pacs_resnet18")


STUDY = "config/studies/pacs_resnet18.yaml"


def all_shown():
    lines = [line for line in scoreboard.lines() if "Table 4 (" in line.table]
    return [(line.method, line.published, line.ours, line.verdict, line.remark) for line in lines]


def shown():
    return [
        (method.removesuffix(" (average)"), *rest)
        for method, *rest in all_shown()
        if method.endswith(" (average)")
    ]


def test_every_cell_is_shown_as_soon_as_it_exists(table4):
    record(table4, {"agg": 0}, seeds=(0,), targets=["art_painting"])
    record(table4, {"agg": -4}, targets=["sketch"])
    assert [line[:4] for line in all_shown()] == [
        ("AGG (art_painting)", "77.6", "78.1 (n = 1)", "not judged"),
        ("AGG (sketch)", "70.3", "75.1 ± 0.6 (n = 3)", "not judged"),
        ("AGG, Epi-FCR (average)", "79.1, 81.5", "", "not run"),
    ]
    assert all_shown()[0][4] == "one seed gives no verdict"

    record(table4, {"agg": 0}, seeds=(0,))
    assert len(all_shown()) == 6
    assert shown()[0] == ("AGG", "79.1", "78.1 (n = 1)", "not judged", "one seed gives no verdict")


def test_each_target_names_only_its_own_precision(table4):
    record(table4, {"agg": 0})
    record(table4, {"agg": 0}, targets=["art_painting"], precision="bfloat16")
    art_painting, cartoon, _, _, average, _ = (remark for *_, remark in all_shown())
    assert art_painting.endswith("; in bfloat16, not in plain float32")
    assert cartoon == "the verdict is for the average"
    assert average.endswith("; partly in bfloat16, and partly in plain float32")


def test_marks_are_explained_although_a_missing_target_leaves_no_average(table4):
    plan = plan_of("pacs_resnet18")
    record(plan, {"agg": 0, "epi_fcr": 0}, seeds=(0,), targets=["photo"])
    assert "no method shares two finished seeds" in make_table(Results(plan)).key
    record(plan, {"agg": 0, "epi_fcr": 0}, targets=["photo"])
    key = make_table(Results(plan)).key
    assert "▲ and ▼ mark" in key and "The average is not tested" in key


def test_the_verdict_follows_the_records(table4):
    [(methods, published, ours, verdict, remark)] = shown()
    assert (methods, published, ours, verdict) == ("AGG, Epi-FCR", "79.1, 81.5", "", "not run")
    assert remark.startswith("lacks ")

    record(table4, {"agg": -1.9}, seeds=(0, 1))
    assert shown()[0][2:] == ("76.7 ± 0.5 (n = 2)", "not judged", "2 seeds give no verdict")
    assert shown()[1][:4] == ("Epi-FCR", "81.5", "", "not run")

    record(table4, {"agg": -1.9, "epi_fcr": -2.1})
    assert shown() == [
        ("AGG", "79.1", "77.2 ± 0.6 (n = 3)", "reproduced", "-1.9, margin 2"),
        ("Epi-FCR", "81.5", "79.4 ± 0.6 (n = 3)", "2.1 below the paper", "margin 2"),
    ]
    record(table4, {"agg": 2.1}, precision="bfloat16")
    assert shown()[0][3:] == ("2.1 above the paper", "margin 2; in bfloat16, not in plain float32")


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([-11.4, -2.1], "11.4 and 2.1 below the paper"),
        ([4, -1], "4.0 above and 1.0 below the paper"),
    ],
)
def test_a_verdict_on_two_targets_gives_both_distances(gaps, verdict):
    assert verdict_on(gaps, margin=3, seeds=3)[0] == verdict


def test_a_method_with_no_figure_to_reach_stands_beside_the_others(table4, no_reference):
    entries = no_reference / "scoreboard.yaml"
    unjudged = "    margin: 2\n    unjudged: {epi_fcr: other settings}\n"
    put(entries, entries.read_text().replace("    margin: 2\n", unjudged))
    record(table4, {"agg": 0, "epi_fcr": 0})
    assert shown()[1] == ("Epi-FCR", "81.5", "81.5 ± 0.6 (n = 3)", "not judged", "other settings")


def test_a_users_table_shows_theirs_ours_and_the_papers(table4):
    record(table4, {"agg": 1})
    plan = plan_of("pacs_resnet18")
    assert len(Records(plan).unfinished()) == len(plan.runs)  # a launch still trains for itself
    record(plan, {"agg": -5, "epi_fcr": 0})
    lines = formats.markdown(make_table(Results(plan))).splitlines()
    start = next(number for number, line in enumerate(lines) if line.startswith("| Average"))
    cells = [[cell.strip() for cell in line.split("|")] for line in lines[start : start + 3]]
    assert [(line[1], line[2]) for line in cells] == [
        ("Average", "74.1 ± 0.6"),
        ("*reference*", "*80.1 ± 0.6*"),
        ("*quoted*", "*79.1 (-5.0)*"),
    ]
    assert cells[1][-2] == ""  # Epi-FCR has no reference run

    put(STUDY, Path(STUDY).read_text() + "targets: [photo]\n")
    rows = make_table(Results(plan_of("pacs_resnet18"))).rows
    assert [bool(row.cells[0].reference) for row in rows] == [True, False]


def test_a_users_table_says_how_the_reference_runs_differ(table4):
    plan = plan_of("pacs_resnet18")
    record(plan, {"agg": 0})
    record(table4, {"agg": 0}, precision="bfloat16")
    table = make_table(Results(plan))
    assert "They were trained in bfloat16" in table.details
    assert "bfloat16" not in table.caption


def test_the_projects_own_studies_and_results_have_no_say_in_the_scoreboard(table4):
    record(table4, {"agg": 0})
    before = markdown.markdown()
    record(plan_of("pacs_resnet18"), {"agg": -30, "epi_fcr": 0})
    put("config/datasets.yaml", "pacs: {domains: {a: 1, b: 1}}")
    put("methods/agg.py", "raise SystemExit")
    shutil.rmtree("config/studies")
    assert markdown.markdown() == before
    page.write([])
    assert "We reproduce AGG with 79.1 (79.1)." in Path("results/index.html").read_text()
    record(table4, {"epi_fcr": 0})
    assert not stamps.page_is_current([])


def test_only_the_marked_part_of_a_page_is_replaced(no_reference):
    page = put("page.md", "before\n<!-- scoreboard -->\nold\n<!-- /scoreboard -->\nafter\n")
    markdown.update_page(page)
    assert page.read_text().split("<!-- scoreboard -->\n") == [
        "before\n",
        f"{markdown.markdown()}\n<!-- /scoreboard -->\nafter\n",
    ]
    with pytest.raises(UserError, match="plain.md has no place"):
        markdown.update_page(put("plain.md", "text"))


def test_every_table_of_both_papers_has_a_row():
    titles = " ".join(line.table for line in scoreboard.lines())
    assert all(f"Episodic Table {number} " in titles for number in range(1, 8))
    assert all(f"MetaCNN supplement, Table {number} " in titles for number in range(1, 4))


@pytest.mark.slow
def test_the_shipped_runs_verify_and_are_the_stock_studies_at_their_papers_settings(stock_project):
    said = command("epidg", "verify")
    assert reference.names()
    for name in reference.names():
        assert f"reference/{name}: checked the records of " in said
        results = Results(reference.plan_of(name))
        assert results.runs and results.runs.keys() <= plan_of(name).runs.keys()
        for _, table in published_tables().values():
            for label in table.columns.keys() & results.study.by_label.keys():
                if table.study == name:
                    known = {table.departure, table.by_column.get(label, table).departure}
                    spec = results.study.by_label[label]
                    assert set(departures(results.plan, spec, table)) <= known
