"""RandConv, Pro-RandConv, and the augmentations that any method can use."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import image_folders, plan_of, run_here, study
from method_tools import CONVNET, build, some_images
from torchvision.ops import deform_conv2d

from epidg.errors import UserError
from epidg.methods import Batch
from epidg.methods.parts import OnPixels
from epidg.methods.randconv import disagreement
from epidg.networks.factory import Factory
from epidg.networks.network import Pretrained
from epidg.networks.random_filters import deformable_conv, pro_rand_conv, rand_conv
from epidg.report.tables.results_table import make_table
from epidg.training.inputs.augment import AUGMENTATIONS, Crop, augmented
from epidg.training.settings import TrainSettings


def test_the_deformable_convolution_is_torchvisions():
    torch.manual_seed(0)
    x, weight, offsets = torch.randn(2, 3, 7, 9), torch.randn(3, 3, 3, 3), torch.randn(9, 2, 7, 9)
    theirs = deform_conv2d(x, offsets.view(1, 18, 7, 9).expand(2, -1, -1, -1), weight, padding=1)
    torch.testing.assert_close(deformable_conv(x, weight, offsets), theirs, atol=1e-4, rtol=0)


def test_a_random_convolution_keeps_the_variance_of_white_noise():
    random, x = np.random.default_rng(0), torch.randn(1, 3, 64, 64)
    variances = [rand_conv(x, random, [3], mix=False).var() for _ in range(100)]
    assert np.mean(variances) == pytest.approx(1, abs=0.08)


def test_progressive_filters_stay_in_range_and_keep_the_shape():
    square = -torch.ones(1, 3, 32, 32)
    square[:, :, 8:24, 8:24] = 1
    likeness = []
    for seed in range(20):
        filtered = pro_rand_conv(square, np.random.default_rng(seed))
        assert filtered.abs().max() < 1
        likeness.append(abs(np.corrcoef(filtered[0, 0].flatten(), square[0, 0].flatten())[0, 1]))
    assert 0.5 < np.median(likeness) < 1


def test_the_consistency_loss_by_hand():
    views = torch.tensor([[[0.9, 0.1]], [[0.5, 0.5]], [[0.1, 0.9]]])  # their mean is (0.5, 0.5)
    expected = 2 * (0.9 * math.log(1.8) + 0.1 * math.log(0.2)) / 3
    assert float(disagreement(views.log())) == pytest.approx(expected)
    alike = [batch for batch in some_images() for _ in range(3)]
    losses = build("randconv", CONVNET, (16, 16, 3)).losses(alike)
    plain = build("erm", CONVNET, (16, 16, 3)).losses(some_images())
    assert losses["consistency"].item() == pytest.approx(0, abs=1e-5)
    assert losses["agg"].item() == pytest.approx(plain["agg"].item())


@pytest.mark.parametrize(("chained", "expected"), [(False, [1, 1, 1]), (True, [1, 2, 2])])
def test_chained_views_are_made_from_the_first(monkeypatch, chained, expected):
    monkeypatch.setattr("epidg.methods.randconv.rand_conv", lambda x, *_: x + 2)  # 1 in [0, 1]
    views = []
    step = SimpleNamespace(
        random=lambda stream: None,
        batches=lambda: [Batch(torch.zeros(1, 3, 16, 16), None)],
        update=lambda module, losses, batches, per_sample: views.extend(batches),
    )
    build("randconv", CONVNET, (16, 16, 3), chained=chained).step(step)
    assert [x.mean().item() for x, _ in views] == expected


def test_filters_see_the_same_image_whatever_the_networks_normalisation():
    weights = Pretrained({}, (0.4, 0.5, 0.6), (0.2, 0.3, 0.1))
    factory, seen = Factory(CONVNET, (2, 2, 3), [2], 1, 0, weights), []
    white = factory.input()(torch.full((1, 2, 2, 3), 255))
    changed = OnPixels(factory)(lambda x: seen.append(x) or -x, white)
    torch.testing.assert_close(seen[0], torch.ones(1, 3, 2, 2))
    torch.testing.assert_close(changed, factory.input()(torch.zeros(1, 2, 2, 3)))


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_an_augmentation_changes_images_and_repeats(name):
    image = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, 16, 16, 3), np.uint8))
    images = image.expand(40, -1, -1, -1)
    first, again, other = (
        augmented(images, [AUGMENTATIONS[name]()], np.random.default_rng(s)) for s in (0, 0, 1)
    )
    assert first.shape == images.shape
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert (first - images).abs().max() > 10
    if "randconv" not in name:
        assert (first - first[0]).abs().max() > 10
        assert -0.01 < first.min() < first.max() < 255.01


def test_a_crop_moves_whole_pixels_by_four_at_most():
    dot = torch.zeros(300, 3, 32, 32)
    dot[:, :, 16, 16] = 1
    moved = Crop()(dot, np.random.default_rng(0))[:, 0]
    assert moved.flatten(1).amax(1).min() > 0.999
    assert set((moved > 0.5).nonzero()[:, 1:].flatten().tolist()) == set(range(12, 21))


def test_any_method_can_be_augmented_and_the_table_says_so(project):
    image_folders()
    methods = {"epi_fcr": {}, "flipped": {"method": "epi_fcr", "train": {"augment": "Flip"}}}
    study(targets="west", methods=methods)
    results = run_here()
    assert len({run["weights_sha256"] for run in results.runs.values()}) == 2

    assert any("augment flip" in note for note in make_table(results).notes)


@pytest.mark.parametrize(
    "written",
    [
        {"flip": {"chance": 0}, "grey": {"chance": 0}, "invert": {"chance": 0}},
        [{"crop": {"padding": 0}}, {"resized_crop": {"least_area": 1, "ratio": 1}}],
        {"affine": {"degrees": 0, "scale": 1, "shift": 0}},
        {"Jitter": {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}},
        {"pro_randconv": {"chance": 0}},
    ],
)
def test_an_augmentations_parameters_can_turn_it_off(written):
    images = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (9, 16, 16, 3), np.uint8))
    settings = TrainSettings(steps=1, augment=written)
    assert TrainSettings.model_validate(settings.model_dump()) == settings
    changed = augmented(images, settings.augment, np.random.default_rng(0))
    torch.testing.assert_close(changed, images.float(), atol=0.01, rtol=0)


def test_default_parameters_change_no_fingerprint_and_a_wrong_one_is_named(project):
    def runs(augment):
        study(train={"steps": 1, "augment": augment})
        return set(plan_of().runs)

    image_folders()
    assert runs("flip") == runs({"flip": {"chance": 0.5}}) != runs({"flip": {"chance": 0.1}})
    with pytest.raises(UserError, match=r"mine.yaml:\d+: train.augment.*Did you mean 'degrees'"):
        runs([{"affine": {"degree": 5}}])
