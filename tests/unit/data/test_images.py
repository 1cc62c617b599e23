"""Ordinary mess reads like clean data, and real damage is named."""

import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import encoded, image_folders, own, put, split_of, stores
from PIL import Image

from epidg.data import images
from epidg.data.kinds import IMAGES
from epidg.data.prepare import Unreadable, prepare
from epidg.errors import UserError

GREY = np.zeros((16, 16), np.uint8) + 255
GREY[:8, :8], GREY[8:, 8:] = 0, 120
RGB = Image.fromarray(GREY).convert("RGB")


def on_transparent(mode):
    black = Image.new("L", RGB.size)
    return Image.merge(mode, [black] * (len(mode) - 1) + [Image.fromarray(255 - GREY)])


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(RGB.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=100)


def palette_with_transparency():
    image = Image.fromarray((GREY // 120).astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 120, 120, 120, 255, 0, 0])
    return encoded(image, transparency=2)


@pytest.mark.parametrize(
    "saved",
    [
        encoded(RGB, "WEBP", lossless=True),
        encoded(RGB, "BMP"),
        encoded(GREY),
        encoded(RGB.convert("P", palette=Image.Palette.ADAPTIVE), "GIF"),
        palette_with_transparency(),
        encoded(on_transparent("RGBA")),
        encoded(on_transparent("LA")),
        encoded(RGB.convert("CMYK"), "JPEG", quality=100),
        encoded(GREY.astype(np.uint16) * 257),
        encoded(GREY.astype(np.uint16) * 257, "TIFF"),
        encoded(GREY.astype(np.float32) / 255, "TIFF"),
        turned(),
    ],
    ids=[
        "webp",
        "bmp",
        "grey",
        "palette",
        "p-alpha",
        "rgba",
        "la",
        "cmyk",
        "png16",
        "tiff16",
        "float",
        "exif",
    ],
)
def test_every_kind_of_image_gives_the_same_pixels(saved):
    np.testing.assert_allclose(images.decode(saved, 16), np.asarray(RGB), atol=2)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_image_is_refused_before_it_is_decoded():
    header_only = encoded(Image.new("1", (12_000, 12_000)))[:200]
    with pytest.raises(images.BadImage, match="over the limit of 100,000,000 pixels"):
        images.decode(header_only, 16)


def test_a_messy_folder_reads_like_a_clean_one(project):
    clean = stores(own(image_folders("data/clean", classes=["café au lait", "dog", "eel"])))
    root = Path(shutil.copytree("data/clean", "data/messy [1]"))
    (root / "north/dog").rename(root / "north/Dog")
    (root / "south/café au lait").rename(
        root / "south" / unicodedata.normalize("NFD", "café_au_lait")
    )
    (root / "west/eel/0.png").rename(root / "west/eel/0.PNG")
    for junk in (
        ".DS_Store",
        "north/eel/._0.png",
        "__MACOSX/west/x.png",
        "west/Thumbs.db",
        "README.md",
    ):
        put(root / junk, b"junk")
    (root / "west/dog").rename("elsewhere")
    (root / "west/dog").symlink_to(Path("elsewhere").resolve())
    (root / "south/dog/up").symlink_to(root.resolve())

    messy = stores(own(root))
    assert list(messy) == list(clean)
    for domain in clean:
        np.testing.assert_array_equal(messy[domain].inputs, clean[domain].inputs)
        np.testing.assert_array_equal(
            messy[domain].manifest["label"], clean[domain].manifest["label"]
        )


def test_a_file_name_that_is_not_utf8(project):
    root = image_folders()
    os.rename(root / "west/cat/0.png", os.fsencode(root / "west/cat") + b"/caf\xe9.png")
    assert len(stores(own())["west"]) == 15


def test_a_class_missing_from_one_domain_shifts_no_label(project):
    shutil.rmtree(image_folders() / "north/cat")
    split = split_of(own())
    assert list(split.classes[0]) == ["cat", "dog", "eel"]
    for rows in split.train:
        brightest = rows.store.inputs[rows.index].mean(axis=(1, 2)).argmax(axis=1)
        np.testing.assert_array_equal(rows.labels, brightest)


def test_two_spellings_within_a_domain_need_a_setting(project):
    image_folders(classes=["a", "A", "b"])
    with pytest.raises(UserError, match="has both 'A' and 'a'.*letter_case"):
        own().identity()
    assert len(split_of(own(letter_case="keep")).classes[0]) == 3
    assert len(split_of(own(letter_case="ignore")).classes[0]) == 2


@pytest.mark.parametrize("layout", ["{domain}/{part}", "{part}/{domain}"])
def test_part_folders(project, layout):
    for part, each in (("Train", 3), ("valid", 2), ("test", 1)):
        image_folders("data/mine", [layout.format(domain=d, part=part) for d in "ab"], each=each)
    assert stores(own())["b"].metadata["parts"] == {"train": 9, "val": 6, "test": 3}


def test_train_can_be_a_class(project):
    image_folders(classes=["bus", "train"])
    assert list(split_of(own()).classes[0]) == ["bus", "train"]


def test_all_unreadable_images_are_named_at_once_and_skipped_only_on_request(project):
    root = image_folders()
    bad = [
        put(root / "north/cat/cut.jpg", encoded(RGB, "JPEG")[:-30]),
        put(root / "south/dog/empty.png", b""),
        put(root / "west/eel/phone.HEIC", b"ftypheic"),
        root / "west/eel/link.png",
    ]
    bad[-1].symlink_to("nowhere")
    with pytest.raises(Unreadable, match="4 images cannot be read") as error:
        stores(own())
    assert all(str(path) in str(error.value) for path in bad)
    assert not list(Path("data/prepared").rglob("inputs.bin"))
    skipping = stores(own(skip_unreadable=True))
    assert [(len(s), len(s.metadata["skipped"])) for s in skipping.values()] == [
        (15, 1),
        (15, 1),
        (15, 2),
    ]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("east/cat/notes.txt", "no images in domain 'east'"),
        ("west/loose.png", "west has images that are in no class folder: loose.png"),
        ("West/cat/0.png", "two folders for domain"),
        ("west/train/cat/0.png", r"holds both parts \(train\) and other folders"),
    ],
)
def test_a_wrong_layout_is_named(project, path, message):
    put(image_folders() / path, encoded(GREY))
    with pytest.raises(UserError, match=message):
        own().identity()


def test_an_interrupted_preparation_leaves_nothing_and_threads_change_nothing(project):
    image_folders(each=50)
    path = Path("data/prepared/mine/north")

    def interrupt(what, done, total):
        if done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(own(), {"north": path}, IMAGES, 16, 3, interrupt)
    assert not list(path.parent.rglob("inputs.bin"))
    left_by_a_kill = put(path.parent / ".north.0000.partial/inputs.bin", b"half")
    prepare(own(), {"north": path}, IMAGES, 16, 3)
    assert not left_by_a_kill.exists()
    assert (path / "inputs.bin").read_bytes() == stores(own())["north"].inputs.tobytes()
