"""The datasets that each seed draws anew."""

import numpy as np
import pytest
import standins
import torchvision.transforms.functional as transforms
from helpers import plan_of
from PIL import Image


def test_colored_mnist_has_its_papers_deal_noise_and_colours(stock_project):
    images, digits = standins.mnist_variants(colored=4000)
    dataset = plan_of("colored_mnist").dataset
    rows = {}
    for domain, flipped in (("flip20", 0.2), ("flip10", 0.1), ("flip90", 0.9)):
        samples = dataset.samples(domain)
        rows[domain] = at = [int(sample.name) for sample in samples]
        pixels = np.stack([sample.content for sample in samples])
        assert np.array_equal(pixels.sum(3), images[at, ::2, ::2])
        assert not pixels[..., 2].any() and not (pixels[..., 0] & pixels[..., 1]).any()
        small = np.array([sample.label == "0 to 4" for sample in samples])
        assert np.mean(small != (digits[at] < 5)) == pytest.approx(0.25, abs=0.025)
        assert np.mean(small != pixels[:, 0, 0, 1].astype(bool)) == pytest.approx(flipped, abs=0.02)
    assert sorted(rows["flip20"] + rows["flip10"]) == list(range(8000))
    assert rows["flip90"] == list(range(8000, 12000))

    def drawn(seed):
        return [(sample.name, sample.label) for sample in dataset.for_seed(seed).samples("flip20")]

    assert drawn(1) == drawn(1) != drawn(2)


def test_rotated_mnist_turns_one_draw_to_every_angle(stock_project):
    standins.mnist_variants()
    dataset = plan_of("rotated_mnist_lenet").dataset
    upright, turned = dataset.samples("rot0"), dataset.samples("rot45")
    for before, after in zip(upright, turned, strict=True):
        assert (before.label, before.part) == (after.label, after.part)
        assert np.array_equal(transforms.rotate(Image.fromarray(before.content), 45), after.content)
    train, test = ([s.content for s in turned if s.part == part] for part in ("train", "test"))
    assert np.array_equal(train, test) and np.shape(train) == (20, 32, 32)
    assert [s.label for s in dataset.for_seed(1).samples("rot0")] != [s.label for s in upright]
