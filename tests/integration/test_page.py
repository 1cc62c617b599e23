"""The report in a real browser. It needs Chromium or Chrome on the PATH."""

import shutil
from pathlib import Path

import pytest
from helpers import patient_study, patients, run_here
from playwright.sync_api import sync_playwright

from epidg.cli.report import report

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
)


@pytest.mark.skipif(not BROWSER, reason="needs chromium")
def test_it_leads_with_the_answer_sorts_and_fits_a_phone_and_paper(stock_project):
    patient_study(patients(), methods=["majority", "logistic", "erm"], seeds=[0, 1])
    run_here()
    report([])
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=BROWSER, args=flags).new_page()
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path("results/index.html").resolve().as_uri())
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            for sentence in page.locator(".answer, .standing").all():
                box = sentence.bounding_box()
                assert box["y"] + box["height"] < 800
        assert page.locator(".standing").count() == page.locator(".differences .mean").count() == 2
        assert not page.get_by_text("epidg run pacs_resnet18").is_visible()

        def averages():
            page.get_by_role("button", name="Average").click()
            cells = page.locator("table.sortable tbody td:last-child").all_inner_texts()
            return [float(text.split()[0]) for text in cells]

        down, up = averages(), averages()
        assert down == sorted(down, reverse=True) != up == sorted(up)

        assert not page.get_by_text("Checkpoints are chosen").is_visible()
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.get_by_text("Checkpoints are chosen").is_visible()
        assert not page.get_by_text("Studies that were not run").is_visible()
    assert not errors and all(url.startswith(("file:", "data:")) for url in asked)
