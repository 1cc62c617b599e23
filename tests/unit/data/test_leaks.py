"""Samples and groups that a source and a target both have."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import (
    encoded,
    image_folders,
    made_since,
    own,
    plan_of,
    put,
    run_here,
    score_rows,
    stamps,
    study,
)
from PIL import Image, ImageDraw
from sites import FEATURES, SITES, STUDY, accuracy, new, run_new, save, silent, table

from epidg.cli.report import report
from epidg.core.files import read_json, write_json
from epidg.data import leaks, overlaps
from epidg.errors import UserError
from epidg.plan import digests
from epidg.report.tables.results_table import make_table
from epidg.serving import seen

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
    assert f"leave out {in_two.sum()} samples" in make_table(results).caption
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


@pytest.mark.slow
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


def test_rows_that_look_rare_only_because_their_columns_go_together_are_scored(random):
    wage, age = random.integers(1, 60, 900), random.integers(18, 65, 900)
    rows = np.stack([wage, np.log(wage), wage**2, age, age**2], axis=1).astype("f4")
    assert len(np.unique(rows, axis=0)) < 890
    east, north, west = np.split(rows, 3)
    assert not leaks.of_rows({"east": east, "north": north, "west": west})
    with_copies = leaks.of_rows({"east": east, "west": np.concatenate([east[:200], west])})
    assert with_copies["west", "east"][:200].mean() > 0.95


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
    assert not leaks.of_images({site: x.clip(0, 255).astype("u1") for site, x in noisy.items()})


def part_on_a_jig(random):
    """A photograph of one of many like parts. Its size, its place and its noise are its own."""
    image = Image.new("L", (96, 96), 30)
    draw, (x, y), radius = ImageDraw.Draw(image), random.normal(48, 2, 2), random.normal(32, 1)
    draw.ellipse([x - radius, y - radius, x + radius, y + radius], 200)
    draw.ellipse([x - 12, y - 12, x + 12, y + 12], 30)
    return Image.fromarray((image + random.normal(0, 6, (96, 96))).clip(0, 255).astype("u1"))


def handwritten_one(random):
    """A stroke of 16 pixels on clean black, much like every other."""
    image = Image.new("L", (128, 128))
    points = [(random.normal(64, 1.5), y) for y in range(0, 129, 8)]
    ImageDraw.Draw(image).line(points, 255, int(random.integers(14, 24)))
    return image.resize((16, 16), Image.Resampling.BOX)


def test_handwritten_ones_are_no_copies_of_each_other(random):
    ones = {site: [np.asarray(handwritten_one(random)) for _ in range(100)] for site in SITES}
    assert not leaks.of_images({site: leaks.thumbnails_of(ones[site]) for site in SITES})


def test_among_photographs_of_like_parts_only_the_copies_are_left_out(random):
    pictures = [part_on_a_jig(random) for _ in range(300)]
    for number, image in enumerate(pictures):
        put(f"data/mine/{SITES[number % 3]}/c{number % 2}/{number}.png", encoded(image))
    assert not own().identity().overlaps
    for number in range(0, 30, 3):
        larger = pictures[number].resize((128, 128))
        put(f"data/mine/west/c{number % 2}/copy{number}.jpg", encoded(larger, "JPEG", quality=90))
    data = own()
    left_out = [data.domains["west"].names[row] for row in data.identity().seen_in(SITES, "west")]
    assert len(left_out) == 10 and all("copy" in name for name in left_out)


def test_what_earlier_rules_found_is_not_kept(monkeypatch):
    image_folders()
    study(targets="west")
    with monkeypatch.context() as earlier:
        earlier.setattr(overlaps, "VERSION", 1)
        earlier.setattr(leaks, "of_images", lambda _: {("west", "north"): np.arange(15) < 6})
        assert score_rows(results := run_here())[0]["left_out"] == 6
        digests.record(results.study, results.plan.dataset, results.plan.digests)
    before = stamps("*.safetensors")
    [row] = score_rows(run_here())
    assert (row["samples"], row["left_out"]) == (15, 0) and not made_since(before)


def test_a_benchmarks_count_of_copied_images_from_earlier_rules_is_not_shown():
    study(dataset="rotated_mnist", targets="rot75", sources=["rot0"])
    results = run_here()
    [evaluation] = results.plan.evaluations
    file = results.records.path(evaluation.run, evaluation.name)
    write_json(file, score := read_json(file) | {"in_sources": 7})
    assert "the scores include 7 samples" in make_table(run_here()).caption
    del score["overlaps_version"]
    write_json(file, score)
    assert "the scores include" not in make_table(run_here()).caption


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
    assert "the scores include 5 samples (" in make_table(results).caption
    assert not Path("data/trained_on").exists()  # until `epidg evaluate` needs it
    known = seen.look_up(*(run["weights_sha256"] for run in results.runs.values()), Path())
    assert [len(source.hashes) for source in known.sources.values()] == [30, 30]
