"""Dense trajectories, and studies of video clips."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from clips import clip_of, encoded_clip, moving_square, texture
from helpers import (
    DOMAINS,
    command,
    encoded,
    feature_files,
    own,
    plan_of,
    put,
    run_here,
    study,
    training_jobs,
)
from safetensors.torch import load_file

import epidg
from epidg.cli.new import write_study
from epidg.data import video
from epidg.data.video import frames, trajectories
from epidg.data.video.trajectories import LENGTH, dense_trajectories
from epidg.errors import UserError
from epidg.networks.codebooks import Codebooks
from epidg.report.tables.results_table import make_table
from epidg.workflow.resources import Machine

MOVES = ("right", "down", "left")
NETWORK = {"name": "mlp", "hidden": [16], "words": 6, "scaling": "hellinger"}


def parts(tracks):
    ends = np.cumsum(list(video.DESCRIPTORS.values()))[:-1]
    return dict(zip(video.DESCRIPTORS, np.split(tracks, ends, axis=1), strict=True))


def shares(descriptor, bins):
    """Each bin's share of a histogram, over its twelve cells and all tracks."""
    return (descriptor**2).reshape(len(descriptor), 12, bins).sum(1).mean(0)


def clip_folders(domains=DOMAINS, seed=0, each=3):
    for place, domain in enumerate(domains):
        for label, name in enumerate(MOVES):
            for number in range(each):
                put(f"data/mine/{domain}/{name}/{number}.avi", clip_of(label, seed, place, number))


@pytest.mark.parametrize(
    ("velocity", "direction"), [((1, 0), 0), ((1, 1), 1), ((0, 1), 2), ((-1, 0), 4), ((0, -1), 6)]
)
def test_tracks_follow_a_known_motion(velocity, direction):
    found = parts(dense_trajectories(moving_square(velocity)))
    assert len(found["shape"]) > 30
    steps = found["shape"].reshape(-1, LENGTH, 2)
    expected = np.array(velocity) / np.hypot(*velocity) / LENGTH
    np.testing.assert_allclose(np.median(steps, axis=0), [expected] * LENGTH, atol=0.004)
    flow = shares(found["hof"], 9)
    assert flow[direction] > 0.85 * flow[:8].sum()
    for name in ("hog", "hof", "mbh_x", "mbh_y"):
        np.testing.assert_allclose(np.linalg.norm(found[name], axis=1), 1, atol=1e-3)


def test_a_tracks_shape_holds_its_turn():
    there = moving_square((2, 0), frames=9)
    steps = parts(dense_trajectories([*there, *there[-2:0:-1]]))["shape"].reshape(-1, LENGTH, 2)
    expected = [1 / LENGTH] * 8 + [-1 / LENGTH] * 7
    np.testing.assert_allclose(np.median(steps[..., 0], axis=0), expected, atol=0.004)


def test_the_votes_of_known_gradients_and_flow():
    y, x = np.mgrid[:20, :30].astype(np.float32)
    flow = np.dstack([0.5 * y, np.zeros_like(y)])  # rightwards, and the faster the further down
    maps = trajectories.orientation_maps((3 * x).astype(np.uint8), flow)
    expected = np.zeros(33)
    expected[[0, 8, 17 + 2]] = 6, 5, 1  # HOG and HOF point right, and MBHx down
    np.testing.assert_allclose(maps[10, 15], expected, atol=0.01)
    assert maps[0, 15, 8:17].tolist() == [0] * 8 + [1]  # the top row stands still

    cells = trajectories._cell_sums(
        np.dstack([np.mgrid[:80, :80][1]] * 33) * 1.0, np.array([[40, 40]])
    )
    assert cells[0, :, 0].tolist() == [16 * sum(range(24, 40)), 16 * sum(range(40, 56))] * 2


def test_a_moving_camera_leaves_no_motion_boundary():
    scene = texture((72, 120), 0)
    inside = np.s_[12:-12, 12:-12]
    panned = trajectories.optical_flow(scene[:, 1:97].copy(), scene[:, :96].copy())
    moved = trajectories.optical_flow(*moving_square((1, 0))[:2] + texture((72, 96), 1) // 4)
    flat, edged = (
        trajectories.orientation_maps(scene[:, :96].copy(), flow)[inside][..., 17:].sum()
        for flow in (panned, moved)
    )
    assert flat < edged / 5


def test_a_long_clip_keeps_a_sample_of_its_tracks_from_start_to_end(monkeypatch):
    monkeypatch.setattr(trajectories, "MAX_TRACKS", 40)
    there = moving_square((1, 0), frames=34)
    shapes = parts(dense_trajectories([*there, *there[::-1]]))["shape"]
    assert len(shapes) == 40 and shapes[0, 0] > 0 > shapes[-1, -2]


@pytest.mark.parametrize(("size", "scaled"), [((48, 64), (72, 96)), ((720, 960), (240, 320))])
def test_frames_are_scaled_to_within_the_limits(tmp_path, size, scaled):
    clip = put(tmp_path / "a.mp4", encoded_clip(moving_square((0, 0), size=size), "mp4", "mpeg4"))
    assert {frame.shape for frame in frames.frames_of(clip)} == {scaled}


@pytest.mark.slow
def test_every_unusable_clip_is_named_and_can_be_left_out(project, monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAMES", 20)
    clip_folders(each=2)
    whole = clip_of(0, 9)
    bad = {
        "cut.avi": (whole[: len(whole) * 2 // 3], "cut short|damaged"),
        "empty.mp4": (b"", "damaged, or no video"),
        "list.mp4": (b"ffconcat version 1.0\nfile 0.avi\n", "damaged, or no video"),
        "long.avi": (encoded_clip(moving_square((1, 0), 21)), "over the limit of 20 frames"),
        "short.avi": (encoded_clip(moving_square((1, 0), 9)), "too short, with 9 of the 16 frames"),
    }
    put("data/mine/west/right/still.MOV", encoded_clip(moving_square((0, 0))))
    for name, (content, _) in bad.items():
        put(f"data/mine/west/right/{name}", content)
    shutil.copy("data/mine/north/right/0.avi", "data/mine/west/right/same.avi")
    study(network=NETWORK, targets="west")
    with pytest.raises(UserError, match="5 videos cannot be read") as refusal:
        run_here()
    for name, (_, reason) in bad.items():
        assert re.search(f"data/mine/west/right/{name}: .*({reason})", str(refusal.value))

    study(network=NETWORK, targets="west", dataset={"path": "data/mine", "skip_unreadable": True})
    results = run_here()
    [(_, score)] = results.scored
    assert (score["samples"], score["left_out"]) == (6, 1)
    assert "Skipped in west: 6 unusable clips." in make_table(results).notes


@pytest.mark.slow
def test_a_clip_without_motion_is_a_sample_like_any_other(project):
    clip_folders(each=2)
    for length, domain in enumerate(["north", "west"], 17):
        put(f"data/mine/{domain}/right/still.avi", encoded_clip(moving_square((0, 0), length)))
    study(network=NETWORK, targets="west")
    results = run_here()
    [(_, score)] = results.scored
    assert score["samples"] == 7 and score["accuracy"] > 80
    notes = make_table(results).notes
    assert "Without any motion in north, and kept all the same: 1 clip." in notes


@pytest.mark.slow
def test_new_recognises_clips_and_the_model_takes_one(project, capsys):
    clip_folders()
    put("data/mine/north/right/poster.png", encoded(np.zeros((8, 8, 3), np.uint8)))
    write_study("mine", Path("data/mine"))
    assert "not one of the clips in a class folder" in capsys.readouterr().out
    assert plan_of().data.kind == "videos" and plan_of().study.network.words == 200

    study(network=NETWORK, targets="west", methods=["agg", "logistic"])
    results = run_here()
    assert [score["accuracy"] for _, score in results.scored] == [100, 100]
    file = results.records.weights(results.scored[0][0].run)
    new = [put(f"new/{name}.avi", clip_of(label, 7)) for label, name in enumerate(MOVES)]
    assert epidg.load(file).predict(new).tolist() == list(MOVES)
    put("new/broken.avi", "x")
    said = command("epidg", "predict", file, "new", status=1)
    assert "new/left.avi,left," in said and "Skipped: new/broken.avi: it is damaged" in said
    command("epidg", "export", file, "-o", "model.pt2")
    assert epidg.load("model.pt2").predict(new).tolist() == list(MOVES)
    assert "Data: mine, videos" in command("epidg", "check", "mine")


def test_the_runs_that_share_codebooks_are_trained_in_one_job(project):
    clip_folders()
    study(network=NETWORK, seeds=[0, 1], methods=["agg", "coral", "logistic"])
    jobs = [runs for runs, _ in training_jobs(plan_of(), Machine(4, 0, "cpu"))]
    assert [len(runs) for runs in jobs] == [3] * 6
    assert all(len({(run.sources, run.seed) for run in runs}) == 1 for runs in jobs)


@pytest.mark.slow
def test_replacing_the_targets_clips_changes_no_codebook_and_no_model(project):
    def model_of(name):
        study(name, network=NETWORK, targets="west")
        results = run_here(name)
        [(evaluation, score)] = results.scored
        return results.records.weights(evaluation.run), score["sha256"]

    clip_folders()
    first, scored = model_of("first")
    shutil.rmtree("data/mine/west")
    clip_folders(["west"], seed=1, each=2)
    second, scored_now = model_of("second")
    assert scored != scored_now and first.read_bytes() == second.read_bytes()
    clip_folders(["north"], seed=2)
    words = [load_file(file)["codebooks.words"] for file in (first, model_of("third")[0])]
    assert words[0].shape == (6, 426) and not torch.equal(*words)


def test_a_clip_is_counted_against_the_nearest_word_of_each_codebook():
    codebooks, clip = Codebooks(2), torch.zeros(1, 10, 426)
    codebooks.words[1] = 1
    clip[0, :4, :30], clip[0, 0, 30:126] = 0.9, 0.6  # four tracks, and six rows of padding
    assert codebooks(clip).view(5, 2).tolist() == [[0, 1], [0.75, 0.25], [1, 0], [1, 0], [1, 0]]


def test_without_the_extra_the_error_names_its_command(project, monkeypatch):
    clip_folders(each=2)
    study(network=NETWORK)
    monkeypatch.setattr(video, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '\.\[video\]'"):
        run_here()


def test_clips_beside_other_data_change_nothing(project):
    before = own(feature_files()).identity().digests
    put("data/mine/raw/right/0.avi", clip_of(0))
    assert own().identity().digests == before
    study(network=NETWORK)
    with pytest.raises(UserError, match="network.words: this is for videos only"):
        plan_of()
