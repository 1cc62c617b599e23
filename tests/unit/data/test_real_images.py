"""Images as people really have them: in arrays, in folders, or listed in a table."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import (
    DOMAINS,
    counts,
    encoded,
    image_folders,
    own,
    put,
    run_here,
    stores,
    study,
    told,
)

from epidg.cli.check import examine
from epidg.data.own import OwnData
from epidg.errors import UserError
from epidg.report.tables.results_table import make_table


def test_arrays_of_pixels_are_images_for_a_network_that_needs_them(project):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16, 16, 3), np.uint8)
    for domain, images in zip(
        DOMAINS, [pixels, pixels.transpose(0, 3, 1, 2), pixels / 255], strict=True
    ):
        with h5py.File(put(f"data/mine/{domain}.hdf5", b""), "w") as file:
            file.update({"images": images, "labels": np.arange(12) % 3 + 1})
    for store in stores(OwnData(own().settings, as_images=True)).values():
        np.testing.assert_array_equal(store.inputs, pixels)


def test_a_table_of_images_is_never_trained_on_its_metadata(project):
    files = sorted(image_folders("data/mine/pictures").rglob("*.png"))
    rows = [(f.relative_to("data/mine/pictures"), *f.parts[-3:-1], 3) for f in files]
    pd.DataFrame(rows, columns=["filename", "domain", "label", "age"]).to_csv("data/mine/all.csv")
    assert own().identity().kind == "images" and "classify the images: column age" in told(own())
    shutil.rmtree("data/mine/pictures")
    assert "No file named in filename is opened" in told(own())
    with pytest.raises(UserError, match="line 2: there is no data/mine/north/cat/0.png"):
        own(columns={"path": "filename"}).identity()


def test_a_level_between_domain_and_class_and_files_that_are_no_images(project):
    image_folders(domains=[f"{domain}/images" for domain in DOMAINS])
    put("data/mine/west/images/cat/0.npy", "")
    assert counts(own())["west"] == {"cat": 5, "dog": 5, "eel": 5}
    assert "west/images/cat/0.npy" in told(own())
    image_folders("data/one", classes=["cat"])
    study(dataset={"path": "data/one"})
    with pytest.raises(UserError, match="Only one class"):
        examine("mine")


def test_lists_label_images_that_are_in_no_class_folders(project):
    image_folders(classes=["img"])
    for domain in DOMAINS:
        lines = (f"{domain}/img/{number}.png {number % 2}\n" for number in range(5))
        put(f"data/mine/{domain}_train.txt", "".join(lines))
    assert counts(own())["west"] == {"0": 3, "1": 2}


def test_blank_images_are_counted(project):
    put(image_folders() / "west/cat/0.png", encoded(np.zeros((8, 8), np.uint8)))
    study(targets="west")
    assert "Blank or nearly black in west: 1 image." in make_table(run_here()).notes
