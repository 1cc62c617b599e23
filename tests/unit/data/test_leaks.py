"""Samples and groups that a source and a target both have."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import encoded, plan_of, put, run_here, score_rows, study
from PIL import Image
from sites import FEATURES, SITES, STUDY, accuracy, new, run_new, save, silent, table

from epidg.cli.report import report
from epidg.data import leaks
from epidg.errors import UserError
from epidg.report.tables.study import make_table
from epidg.runs import digests

pytestmark = pytest.mark.usefixtures("project")


def test_rows_that_a_source_has_are_not_scored_and_the_table_counts_them(random):
    frame = table(random, 100)
    frame = pd.concat([frame, frame.assign(site=random.permutation(frame.site))])
    save(frame)
    results = run_new("boosting")
    in_two = frame.groupby(FEATURES).site.transform("nunique") > 1
    assert {row["target"]: row["left_out"] for row in score_rows(results)} == dict(
        frame[in_two].site.value_counts()
    )
    assert f"{in_two.sum()} samples left out" in make_table(results).caption
    assert accuracy(results) < 62


@pytest.mark.parametrize("name", ["patient", "who"])
@pytest.mark.parametrize("spell", [lambda n: f"p{n}", int], ids=["text", "numbers"])
def test_people_who_are_at_every_site_leave_nothing_to_score(random, name, spell):
    people = table(random, 40).assign(**{name: list(map(spell, range(120)))})
    frame = pd.concat([people.assign(site=site) for site in SITES], ignore_index=True)
    frame[FEATURES] += random.normal(0, 0.05, (len(frame), 6)).round(3)
    save(frame)
    with pytest.raises(UserError, match="120 of the 120 samples of 'east' are in north, west too"):
        new()
    identity = silent().identity()
    assert identity.shape == [6] and len(identity.seen_in(["north"], "east")) == 120
    columns = {"domain": "site", "group": name}
    assert not silent(columns=columns, groups_span_domains=False).identity().overlaps


def test_what_is_committed_or_sent_holds_counts_and_no_id_or_cell(random):
    frame = table(random, signal=3).assign(ward=random.choice(["Ward-Q7", "Ward-Z9"], 600))
    frame["patient"] = [f"Smith{n % 570}" for n in range(600)]
    save(frame)
    put("data/mine/Smith12.pdf", "")
    results = run_new()
    digests.record(results.study, results.plan.dataset, results.plan.digests)
    report([])
    assert [row["left_out"] for row in score_rows(results)] == [30, 0, 30]
    shared = [STUDY, Path("results/report.html"), *Path("results/mine").rglob("*.json")]
    shared += Path("results/mine").glob("*.*")
    texts = [re.sub(rb"base64,[^\"]*", b"", file.read_bytes()).lower() for file in shared]
    assert len(shared) > 20 and not [t for t in texts if b"smith" in t or b"ward-q7" in t]


def smooth_picture(random):
    return Image.fromarray(random.integers(0, 255, (4, 4, 3), "uint8")).resize((64, 64))


def test_resized_copies_are_found_and_other_pictures_are_not(random):
    for number in range(40):
        image = smooth_picture(random)
        for site, size, quality in zip(SITES, (64, 48, 56), (95, 80, 70), strict=True):
            shown = smooth_picture(random) if site == "west" and number >= 10 else image
            file = f"data/mine/{site}/class{number % 2}/{site}{number}.jpg"
            put(file, encoded(shown.resize((size, size)), "JPEG", quality=quality))
    study()
    with pytest.raises(UserError, match="40 of the 40 samples of 'east'.*resized copies"):
        plan_of()
    study(targets="west")
    [row] = score_rows(run_here())
    assert (row["samples"], row["left_out"]) == (30, 10)


def test_pictures_that_share_a_pattern_are_no_copies(random):
    pattern = np.asarray(smooth_picture(random).resize((16, 16)), float)
    noisy = {site: pattern + random.normal(0, 2, (30, 16, 16, 3)) for site in SITES}
    assert not leaks.of_images({site: own.clip(0, 255).astype("u1") for site, own in noisy.items()})


def test_a_benchmark_keeps_its_protocol_and_its_caption_counts_the_copies(random):
    frame = table(random, 30, signal=3)
    frame.loc[60:64, [*FEATURES, "label"]] = frame.loc[:4, [*FEATURES, "label"]].to_numpy()
    for camera, (_, rows) in enumerate(frame.groupby("site")):
        put(f"data/raw/mine/cam{camera}.csv", rows.drop(columns="site").to_csv(index=False))
    entry = {"title": "Mine", "reader": "features", "kind": "features"}
    entry["domains"] = {f"cam{camera}": 30 for camera in range(3)}
    put("config/datasets.yaml", yaml.safe_dump({"mine": entry}))
    study(dataset="mine", targets="cam2")
    [row] = score_rows(results := run_here())
    assert (row["samples"], row["left_out"]) == (30, 0)
    assert "5 samples scored as published, although a source" in make_table(results).caption
