"""The report in a real browser. It needs Chromium or Chrome on the PATH."""

import shutil
from pathlib import Path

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
        assert is_within(page.locator(".scoreboard .method, .scoreboard .state"), width)
        assert page.locator(".tiles img").first.bounding_box()["width"] >= 300

    show(page)
    assert page.locator(".question").count() == 3
    assert page.locator(".differences .mean").count() == 2
    assert page.get_by_text("Bold is the best mean").is_visible()
    assert page.get_by_role("link", name="per_class.csv").is_visible()
    assert page.locator(".worst dt").all_inner_texts() == ["site0", "site1", "site2"]
    assert not page.get_by_text("epidg run pacs_resnet18").is_visible()
    assert page.locator(".studies .name", has_text="dsads").count() == 0  # the scoreboard has it

    def averages():
        page.get_by_role("button", name="Average").click()
        cells = page.locator("table.sortable tbody td.average").all_inner_texts()
        return [float(text.split()[0]) for text in cells]

    down, up = averages(), averages()
    assert down == sorted(down, reverse=True) != up == sorted(up)

    page.get_by_text("Protocol and notes").click()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.locator(".tiles img, .scoreboard .state, .claim").all()
    assert len(printed) > 40 and all(part.is_visible() for part in printed)
    assert not page.get_by_text("LaTeX with methods in rows").is_visible()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open] summary").all_inner_texts() == ["Protocol and notes"]

    page.emulate_media(media="screen")
    page.get_by_role("link", name="most confident mistakes").click()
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
    study("broken", targets="west", train={"steps": 4})
    [run] = plan_of("broken").runs
    StoredRun("broken", run).fail(TRAINING, "The loss was NaN.")
    plan = plan_of("pacs_resnet18")
    for e in (e for e in plan.evaluations if e.spec.label in ("agg", "epi_fcr")):
        Records(plan).write(e.run, TRAINING, made_up_run())
        Records(plan).write(e.run, e.name, steady_score(80.0 + e.run.seed))
    report([])

    show(page, width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "The loss was NaN." in page.locator("#broken .warning").inner_text()
    assert page.locator("#broken td.failed").count() == 2
    assert "so far: some runs have not finished" in page.locator("#half .answer").inner_text()
    assert "1 of 2 runs have finished" in page.locator("#half .warning").last.inner_text()
    page.get_by_text("What the search chose").click()
    assert page.locator("#searched td", has_text="train.lr 0.01").is_visible()

    table = page.locator("#pacs_resnet18 .sortable").first
    table.get_by_role("button", name="Method").click()
    agg = table.locator("tbody", has=page.get_by_role("rowheader", name="AGG", exact=True))
    assert agg.locator("th").all_inner_texts() == ["AGG", "reference", "quoted"]
    assert agg.locator(".average").last.inner_text() == "79.1 (+1.9)"
    assert is_within(agg.locator("th, .average"), 390)
