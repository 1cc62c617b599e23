import csv
import io
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    feature_files,
    image_folders,
    made_up_run,
    plan_of,
    put,
    run_here,
    steady_score,
    study,
)

from epidg.errors import UserError
from epidg.project import Config, study_files
from epidg.records.default_studies import status_of
from epidg.records.records import TRAINING, Records, StoredRun
from epidg.report import outputs, stamps
from epidg.report.html import page
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.report.tables import formats
from epidg.report.tables.results_table import make_table


def write_page():
    page.write([overview(status_of(name, Config(), False)) for name in study_files()])
    return Path("results/index.html").read_text()


def test_a_cell_has_the_standard_error_and_the_average_only_complete_seeds(project):
    feature_files()
    study(seeds=[0, 1, 2], methods=["agg", "erm", "coral"], targets=["north", "west"])
    plan = plan_of()
    figures = {"north": [70.0, 74.0, 81.0], "west": [30.0, 26.0, None]}
    for e in plan.evaluations:
        accuracy = figures[e.target][e.run.seed]
        if e.spec.label == "coral" and e.target == "west":
            continue
        if accuracy is None or (e.spec.label == "erm" and e.target == "west"):
            StoredRun("mine", e.run.id).fail(TRAINING, "NaN")
        else:
            Records(plan).write(e.run, TRAINING, made_up_run())
            Records(plan).write(e.run, e.name, steady_score(accuracy))
    north, _, average = make_table(Results(plan)).rows
    assert str(north.cells[0]) == "75.0 ± 3.2"
    assert list(map(str, average.cells)) == ["50.0 ± 0.0 (n = 2, 1 failed)", "failed", "not run"]


@pytest.mark.slow
def test_the_outputs_agree_and_need_neither_weights_nor_data(project):
    feature_files()
    study(methods=["agg", "epi_r"], seeds=[0, 1], train={"steps": 6})
    results = run_here()
    for folder in ("data", "results/mine/weights"):
        shutil.rmtree(folder)
    outputs.write(Results(results.plan))

    rows = pd.read_parquet("results/mine/results.parquet")
    as_csv = pd.read_csv("results/mine/results.csv", dtype={"model": "str"})
    pd.testing.assert_frame_equal(rows, as_csv)
    assert rows.model.isna().all()
    assert list(rows)[:8] == [
        "study",
        "method",
        "sources",
        "target",
        "seed",
        "scorer",
        "accuracy",
        "run",
    ]
    assert len(rows) == 12
    expected = rows.groupby(["target", "method"]).accuracy.agg(["mean", "sem"])
    cells = pd.read_csv("results/mine/table.csv", index_col=["target", "method"])
    markdown = Path("results/mine/table.md").read_text()
    for key, (mean, error) in expected.iterrows():
        assert tuple(cells.loc[key, ["mean", "standard_error"]]) == pytest.approx((mean, error))
        assert f"{mean:.1f} ± {error:.1f}" in markdown
    assert cells.difference["west", "epi_r"] == pytest.approx(
        cells["mean"]["west", "epi_r"] - cells["mean"]["west", "agg"]
    )
    assert re.search(r"\| Target +\| +AGG \| +Epi-R \|", markdown)
    for name in ("targets", "curves"):
        assert Path(f"results/mine/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"results/mine/figures/{name}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_a_users_text_stays_text(project):
    label = r"=1+1 <b>|$\x$ & 50%_"
    feature_files(domains=["_a$b$", "<i>", "@c"])
    study(methods={label: {"method": "agg"}}, title="<script>alert(1)</script>")
    results = run_here()
    outputs.write(results)
    table, html = make_table(results), write_page()
    assert not re.search("<script>alert|<[bi]>", html + Path("results/mine/table.md").read_text())
    assert "&lt;script&gt;" in html
    header = formats.markdown(table).splitlines()[2]
    assert len(re.findall(r"(?<!\\)\|", header)) == 3
    assert r"\textbar{}\$\textbackslash{}x\$ \& 50\%\_" in formats.latex(table, "mine")
    cells = [cell for row in csv.reader(io.StringIO(formats.table_csv(table))) for cell in row]
    assert f"'{label}" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_notes_say_what_the_numbers_hide(project):
    root = image_folders()
    put(root / "north/cat/bad.png", b"junk")
    shutil.copytree(root / "west/cat", root / "west/yak")
    study(dataset={"path": "data/mine", "skip_unreadable": True})
    results = run_here()
    path = results.records.path(next(iter(results.plan.runs.values())))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"device": "cuda"}))
    notes = make_table(Results(results.plan)).notes
    assert "Skipped in north: 1 unreadable image." in notes
    assert "Counted as errors in west: 5 samples of classes in no source." in notes
    assert "Mixes runs on cpu in float32 and cuda in float32." in notes


@pytest.mark.slow
def test_the_page_is_offline_and_shows_what_is_missing(stock_project):
    image_folders()
    study()
    put("config/studies/broken.yaml", "datset: pacs\n")
    outputs.write(run_here())
    html = write_page()
    assert html.count('alt="curves, part') == 7  # two for each split, and the legend
    assert html.count('alt="targets, part') == 3
    assert "http" not in re.sub(r'src="data:[^"]*"', "", html)
    assert "epidg run pacs_resnet18" in html
    assert "broken.yaml:1: datset: unknown key" in html
    for link in re.findall(r'href="(?!#|data:)([^"#]+)', html):
        assert Path("results", link).exists()
    alone = Path("results/report.html").read_text()
    assert 'alt="curves, part' in alone and not re.findall(r'(?:href|src)="(?!#|data:)', alone)

    study(seeds=[0, 1])
    assert not stamps.is_current(Results(plan_of()))
    html = write_page()
    assert "(n = 1)" in html
    assert 'src="data:image/png' not in html


@pytest.mark.slow
def test_own_images_are_shown_only_on_request(project):
    image_folders()
    study()
    run_here()
    assert '</a> <span class="soft">45 samples, 3 domains, 3 classes<' in write_page()
    [data_page] = Path("results/datasets").iterdir()
    assert "<img" not in data_page.read_text()
    study(dataset={"path": "data/mine", "show_samples": True})
    write_page()
    assert data_page.read_text().count("<img") == 9
    shutil.rmtree("data/prepared")
    write_page()
    assert "Unavailable" in data_page.read_text()


def test_a_studys_own_quoted_figures_get_differences_and_verdicts(project):
    def table(figures):
        published = {"source": "Table 2 of_a & b", "figures": figures, "margin": 2}
        study(seeds=[0, 1, 2], methods=["agg", "erm"], tables={"main": {"published": published}})
        plan = plan_of()
        for e in plan.evaluations:
            Records(plan).write(e.run, TRAINING, made_up_run())
            Records(plan).write(e.run, e.name, steady_score(80.0))
        return make_table(Results(plan))

    feature_files()
    found = table({"agg": {"West": 70, "average": 81}, "erm": {"north": 84.5}})
    assert [row.cells[0].quotation for row in found.rows] == ["", "", "70.0 (+10.0)", "81.0 (-1.0)"]
    assert found.notes[:2] == [
        "AGG against the quoted figures: reproduced (-1.0, margin 2).",
        "ERM against the quoted figures: 4.5 below the paper (margin 2).",
    ]
    assert "from Table 2 of_a & b, not our runs" in found.caption
    with pytest.raises(
        UserError, match=r"mine.yaml:\d+: .*agg.wets: no such row. Did you mean 'west'"
    ):
        table({"agg": {"wets": 1}})
