"""The report in a real browser. It needs Chromium or Chrome on the PATH."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    feature_files,
    made_up_run,
    patient_study,
    patients,
    plan_of,
    run_here,
    steady_score,
    study,
)
from playwright.sync_api import sync_playwright

import epidg
from epidg.cli.report import report
from epidg.records.records import TRAINING, Records, StoredRun

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs chromium")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=BROWSER, args=flags).new_page()
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors and all(url.startswith(("file:", "data:")) for url in asked)


def show(page, file="results/index.html", width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(Path(file).resolve().as_uri())


def is_within(locator, width):
    boxes = [part.bounding_box() for part in locator.filter(visible=True).all()]
    return bool(boxes) and all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)


def test_it_leads_with_the_answer_sorts_and_fits_a_phone_and_paper(stock_project, page):
    patient_study(patients(), methods=["majority", "logistic", "erm"], seeds=[0, 1])
    run_here()
    report([])
    for width in (1280, 390):
        show(page, width=width)
        box = page.locator(".answer").bounding_box()
        assert box["y"] + box["height"] < 800
        assert is_within(page.locator(".differences .method, .differences .state"), width)
        assert is_within(page.locator(".sortable .average"), width)
        assert page.locator("#mine .scroll.wide").count() == (width == 390)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert is_within(page.locator(".exhibits a, .exhibits .state"), width)
        assert page.locator(".tiles img").first.bounding_box()["width"] >= 300

    show(page)
    assert page.locator("#mine .answer").inner_text().count(". ") == 2
    assert page.locator(".question").count() == 4 and not page.locator(".question:visible").count()
    assert page.locator(".differences .mean").count() == 2
    assert page.get_by_text("Bold is the best mean").is_visible()
    assert page.locator(".mistakes dt").all_text_contents() == ["Logistic regression", "ERM"]
    assert page.locator(".exhibits").get_by_text("epidg run pacs_resnet18").first.is_visible()
    assert page.locator(".studies .name", has_text="dsads").count() == 0  # its paper's page has it

    def averages():
        page.get_by_role("button", name="Average").click()
        cells = page.locator("table.sortable tbody td.average").all_inner_texts()
        return [float(text.split()[0]) for text in cells]

    down, up = averages(), averages()
    assert down == sorted(down, reverse=True) != up == sorted(up)

    page.get_by_text("Protocol and notes").click()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.locator(".tiles img, .exhibits .state, .studies .state").all()
    assert len(printed) > 40 and all(part.is_visible() for part in printed)
    assert not page.get_by_text("LaTeX with methods in rows").is_visible()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open] summary").all_inner_texts() == ["Protocol and notes"]

    page.emulate_media(media="screen")
    page.get_by_role("link", name="gets wrong").click()
    assert "smoker" in page.locator(".mistake").first.inner_text()
    show(page, shutil.copy("results/report.html", "sent.html"))
    assert page.locator("a:not([href^='#'])").count() == page.locator(".mistake").count() == 0


def test_it_shows_a_failed_study_an_unfinished_one_a_search_and_quoted_rows(stock_project, page):
    feature_files()
    study("searched", search={"space": {"train.lr": [1e-3, 1e-2]}}, targets="west")
    study("half", targets="west", train={"steps": 3})
    for name in ("searched", "half"):
        run_here(name)
    study("half", targets="west", train={"steps": 3}, seeds=[0, 1])
    wild = {"wild": {"method": "erm", "title": "Wild"}}
    study("broken", targets="west", train={"steps": 4}, methods=wild)
    [run] = plan_of("broken").runs
    StoredRun("broken", run).fail(TRAINING, "The loss was NaN.")
    plan = plan_of("pacs_resnet18")
    for e in (e for e in plan.evaluations if e.spec.label in ("agg", "epi_fcr")):
        Records(plan).write(e.run, TRAINING, made_up_run())
        Records(plan).write(e.run, e.name, steady_score(80.0 + e.run.seed))
    report([])

    show(page, width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#broken .warning").all_inner_texts() == ["Wild failed: The loss was NaN."]
    assert "every run failed" in page.locator("#broken .answer").inner_text()
    assert page.locator("#broken td.failed").count() == 2
    assert "erm/" not in page.locator("#broken").text_content()
    half = page.locator("#half .answer").inner_text()
    assert "not finished, with 1 of 2 runs done" in half and half.endswith("for the seed 1.")
    assert page.locator("#searched .answer").inner_text().startswith("After tuning, AGG has")
    states = page.locator(".side-by-side th", has=page.locator(".state")).all_inner_texts()
    assert states == ["half unfinished", "pacs_resnet18 unfinished"]
    assert page.locator("#searched .search dd").inner_text() == (
        "The options for train.lr were 0.001 and 0.01. The search chose 0.01."
    )
    page.get_by_text("The search, split by split").click()
    assert page.locator("#searched td", has_text="train.lr 0.01").is_visible()

    table = page.locator("#pacs_resnet18 .sortable").first
    table.get_by_role("button", name="Method").click()
    agg = table.locator("tbody", has=page.get_by_role("rowheader", name="AGG", exact=True))
    assert agg.locator("th").all_inner_texts() == ["AGG", "reference", "quoted"]
    assert agg.locator(".average").last.inner_text() == "79.1 (+1.9)"
    assert is_within(agg.locator("th, .average"), 390)


def test_the_papers_pages_fit_the_screen_and_figures_follow_dark_mode(project, page):
    feature_files()
    study(targets="west", methods={"erm": {}, "wild": {"method": "erm", "train": {"lr": 1}}})
    run_here()
    [wild] = {e.run.id for e in plan_of().evaluations if e.spec.label == "wild"}
    shutil.rmtree(next(Path("results/mine/records").rglob(Path(wild).name)))
    StoredRun("mine", wild).fail(TRAINING, "The loss was NaN.")
    report([])
    show(page)
    assert page.locator(".side-by-side tbody th").inner_text() == "mine failed"
    page.emulate_media(color_scheme="dark")
    figure = page.locator(".tiles img").first
    assert "invert(1)" in figure.evaluate("picture => getComputedStyle(picture).filter")

    for paper in ("metacnn", "episodic"):
        show(page, f"results/paper-{paper}.html")
        assert is_within(page.locator("table.beside thead th"), 1280)
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(b => b.scrollWidth <= b.clientWidth)"
        )
        show(page, f"results/paper-{paper}.html", width=390)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    words = page.locator(".recipe code span")
    lines = words.evaluate_all("words => words.map(word => word.getClientRects().length)")
    assert "--method" in words.all_inner_texts() and set(lines) == {1}


def test_names_stay_as_typed_and_only_local_pages_show_categories(project, page):
    frame = patients(effect=1).rename(columns={"smoker": "Ward"})
    frame["Ward"] = frame.Ward.map({"yes": "ICU <2>", "no": "A&E"})
    frame["hospital"] = frame.hospital.replace("site1", "<i>St Mary")
    frame["outcome"] = frame.outcome.map({0: "well", 1: "<b>ill"})
    title = "LogisticRegressionWithAVeryLongName"
    methods = {"long": {"method": "logistic", "title": title}}
    patient_study(frame, methods=methods, metric="auroc")
    run_here()
    report([])

    show(page, width=390)
    assert page.locator("#mine b, #mine i:not([class])").count() == 0
    assert "cases of '<b>ill'" in page.locator("#mine .answer").inner_text()
    assert "in <i>St Mary (wrong" in page.locator(".mistakes").text_content()
    ill = (frame.outcome == "<b>ill").sum()
    scored = pd.concat(map(pd.read_parquet, epidg.results().predictions))
    missed = (scored.prediction[scored.label == "<b>ill"] == "well").sum()
    assert f"for 'well' ({missed} of {ill} times)" in page.locator(".mistakes").text_content()
    name, average = (page.locator(f"#mine tbody {cell}").first for cell in ("th", ".average"))
    assert (
        name.bounding_box()["x"] + name.bounding_box()["width"] + 100 < average.bounding_box()["x"]
    )

    page.get_by_text("More files").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="per_class.csv").click()
    assert saving.value.suggested_filename == "mine-per_class.csv"
    assert set(pd.read_csv(saving.value.path()).title) == {title}

    page.get_by_role("link", name="gets wrong").click()
    assert "Ward ICU <2>" in page.locator("main").inner_text()
    show(page, width=390)
    page.get_by_role("link", name="About the data").click()
    counts = frame[frame.Ward == "ICU <2>"].hospital.value_counts()
    domains = page.locator("#categories thead th").all_inner_texts()[1:]
    row = page.locator("#categories tr", has_text="ICU <2>")
    assert row.locator("td").all_inner_texts() == [str(counts[domain]) for domain in domains]
    assert len(domains) == 3 and page.evaluate("document.documentElement.scrollWidth") <= 390

    with_cells = {
        path.parent.name
        for path in Path("results").rglob("*.*")
        if path.is_file() and re.search(rb"(?i)icu[ _](<|&lt;)2", path.read_bytes())
        if path.suffix != ".safetensors"  # a model needs its categories
    }
    assert with_cells == {"datasets", "predictions"}
