"""Tiny generated copies of the benchmarks, in their documented formats and packagings.

In each, an image's brightest colour channel is its class number modulo 3.
"""

import bz2
import gzip
import io
import json
import pickle
import struct

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import yaml
from clips import clip_of
from helpers import blobs, encoded, picture, put, tarred, zipped

from epidg.data.benchmarks import catalog
from epidg.project import DATASETS

PACS_DOMAINS = ("art_painting", "cartoon", "photo", "sketch")
PACS_CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
PACS_SIZES = {domain: {"train": 14, "val": 7} for domain in PACS_DOMAINS}


def resize(name, **changes):
    """Tell the project the stand-in's sizes, as a user would in config/datasets.yaml."""
    entries = yaml.safe_load(DATASETS.read_text()) or {}
    entries[name] = entries.get(name, {}) | changes
    put(DATASETS, yaml.safe_dump(entries, sort_keys=False))


def serve(server, name, files):
    """Point each of the stock entry's sources at the server, which has only these files."""
    needs = [need.changed() for need in catalog.stock_entry(name).files]
    for need, stock in zip(needs, catalog.stock_entry(name).files, strict=True):
        need["sources"] = [{"url": f"{server.address}/{source.name}"} for source in stock.sources]
    resize(name, files=needs)
    for file, content in files.items():
        server.put(file, content.encode() if isinstance(content, str) else content)


def place(name, files):
    for file, content in files.items():
        put(f"data/raw/{name}/{file}", content)


def image(label, *seed, size=16):
    return picture(label, np.random.default_rng([label, *seed]), size)


def folders(domains, classes, each=3, prefix=""):
    return {
        f"{prefix}{domain}/{name}/pic_{number}.png": encoded(image(label, place, number))
        for place, domain in enumerate(domains)
        for label, name in enumerate(classes)
        for number in range(each)
    }


def saved(write):
    raw = io.BytesIO()
    write(raw)
    return raw.getvalue()


def mat(**arrays):
    return saved(lambda raw: scipy.io.savemat(raw, arrays))


def npy(array):
    return saved(lambda raw: np.save(raw, array))


def hdf5(arrays):
    def write(raw):
        with h5py.File(raw, "w") as file:
            file.update(arrays)

    return saved(write)


def hub_parquet(images, labels, column="image", names=None, **others):
    names = names or [None] * len(images)
    files = [{"bytes": raw, "path": name} for raw, name in zip(images, names, strict=True)]
    return saved(
        lambda raw: pq.write_table(pa.table({column: files, "label": labels, **others}), raw)
    )


def pacs_images(prefix=""):
    return folders(PACS_DOMAINS, PACS_CLASSES, prefix=prefix)


def pacs_lists(prefix=""):
    return {
        f"{prefix}{domain}_{part}_kfold.txt": "".join(
            f"{domain}/{name}/pic_{number}.png {label}\n"
            for label, name in enumerate(PACS_CLASSES, 1)
            for number in numbers
        )
        for domain in PACS_DOMAINS
        for part, numbers in (("train", (0, 2)), ("crossval", (1,)), ("test", (0, 1, 2)))
    }


def pacs_parquet():
    files = dict(reversed(pacs_images().items()))
    domains, classes, names = zip(*(path.split("/") for path in files), strict=True)
    labels = [PACS_CLASSES.index(name) for name in classes]
    return hub_parquet(list(files.values()), labels, names=names, domain=domains)


def pacs_hdf5():
    return {
        f"{domain}_{part}.hdf5": hdf5(
            {
                "images": [
                    image(label, place, n)[..., ::-1] for label in range(7) for n in numbers
                ],
                "labels": [label + 1 for label in range(7) for _ in numbers],
            }
        )
        for place, domain in enumerate(PACS_DOMAINS)
        for part, numbers in (("train", (0, 2)), ("val", (1,)), ("test", (0, 1, 2)))
    }


def vlcs(rows=40):
    files = {}
    for seed, domain in enumerate(("VOC2007", "LabelMe", "Caltech101", "SUN09")):
        features, labels = blobs(seed, rows, 4096, 5)
        files[f"{domain}.mat"] = mat(data=np.c_[features, labels + 1])
    resize("vlcs", domains={name.removesuffix(".mat"): rows for name in files})
    return files


def ixmas(width=20):
    """Eleven actions, numbered from 1."""
    pairs = (blobs(camera, 66, width, 11) for camera in range(5))
    return [(features, labels + 1) for features, labels in pairs]


def decathlon():
    """A tar of tars, and a devkit whose paths start with `data/`."""
    inner, annotations, sizes = {}, {}, {}
    for number, domain in enumerate(catalog.stock_entry("decathlon").domains, 1):
        classes, images = 2 + number % 2, {f"{domain}/test/000001.jpg": b""}
        ids = [number * 10_000_000 + label + 1 for label in range(classes)]
        for part, each in (("train", 4), ("val", 2)):
            rows = [
                (i, i % classes, f"{domain}/{part}/x/{i:06}.jpg") for i in range(each * classes)
            ]
            images |= {path: encoded(image(label, i, each), "JPEG") for i, label, path in rows}
            content = {
                "images": [{"id": i, "file_name": f"data/{path}"} for i, _, path in rows],
                "annotations": [{"image_id": i, "category_id": ids[label]} for i, label, _ in rows],
                "categories": [{"id": id, "name": "thing"} for id in ids],
            }
            annotations[f"decathlon-1.0/annotations/{domain}_{part}.json"] = json.dumps(content)
        inner[f"{domain}.tar"] = tarred(images, "w")
        sizes[domain] = {"train": 4 * classes, "val": 2 * classes}
    resize("decathlon", domains=sizes)
    return {
        "decathlon-1.0-data.tar.gz": tarred(inner),
        "decathlon-1.0-devkit.tar.gz": tarred(annotations),
    }


def domainnet():
    """A zip and two lists for each domain, whose labels count from 0."""
    files, domains, classes = {}, list(catalog.stock_entry("domainnet").domains), ("axe", "bat")
    for domain in domains:
        images = folders([domain], classes, each=4)
        files[f"{domain}.zip"] = zipped(images)
        lines = [f"{path} {classes.index(path.split('/')[1])}\n" for path in images]
        files[f"{domain}_test.txt"] = "".join(lines[::4])
        files[f"{domain}_train.txt"] = "".join(line for line in lines if line not in lines[::4])
    resize("domainnet", domains={domain: {"train": 6, "test": 2} for domain in domains})
    return files


def grey_digits(count, size):
    """Digit d is a flat grey of 25 d."""
    labels = (np.arange(count) % 10).astype(np.uint8)
    return np.tile(25 * labels[:, None, None], (1, size, size)), labels


def digits():
    files = {}
    for name, count in (("train", 40), ("t10k", 10)):
        images, labels = grey_digits(count, 28)
        files[f"{name}-images-idx3-ubyte.gz"] = gzip.compress(
            struct.pack(">4I", 2051, count, 28, 28) + images.tobytes()
        )
        files[f"{name}-labels-idx1-ubyte.gz"] = gzip.compress(
            struct.pack(">2I", 2049, count) + labels.tobytes()
        )
    images, labels = grey_digits(12, 32)
    last_axis = np.stack([images] * 3).transpose(2, 3, 0, 1)
    files["test_32x32.mat"] = mat(X=last_axis, y=np.where(labels, labels, 10)[:, None])
    files["synth_test_32x32.mat"] = mat(X=last_axis, y=labels[:, None])
    files["mnist_m_test.parquet"] = hub_parquet([encoded(i) for i in images], labels.tolist())
    lines = (
        f"{label + 1} " + " ".join(f"{i + 1}:{label * 50 / 255 - 1:.5f}" for i in range(256))
        for label in labels.tolist()
    )
    files["usps.t.bz2"] = bz2.compress("\n".join(lines).encode())
    targets = {domain: {"test": 12} for domain in ("svhn", "mnist_m", "syn", "usps")}
    resize("digits", domains={"mnist": {"train": 20, "val": 10, "test": 10}, **targets})
    return files


def cifar():
    labels = list(range(10))
    images = np.stack([image(label, size=32) for label in labels])
    batch = {
        b"batch_label": b"one",
        b"labels": labels,
        b"data": images.transpose(0, 3, 1, 2).reshape(10, -1),
        b"filenames": [b"a.png"] * 10,
    }
    names = [f"data_batch_{n}" for n in range(1, 6)] + ["test_batch"]
    # Severity s is the clean images, s darker.
    blocks = np.concatenate([images.clip(5) - severity for severity in range(1, 6)])
    corrupted = [
        domain for domain in catalog.stock_entry("cifar10c").domains if domain != "cifar10"
    ]
    arrays = {f"CIFAR-10-C/{domain[:-2]}.npy": npy(blocks) for domain in corrupted}
    resize(
        "cifar10c", domains={"cifar10": {"train": 50, "test": 10}, **dict.fromkeys(corrupted, 10)}
    )
    return {
        "cifar-10-python.tar.gz": tarred(
            {f"cifar-10-batches-py/{n}": pickle.dumps(batch, 2) for n in names}
        ),
        "CIFAR-10-C.tar": tarred(arrays | {"CIFAR-10-C/labels.npy": npy(np.tile(labels, 5))}, "w"),
    }


def mnist_variants(colored=20):
    """MNIST's training files, of noise whose first pixel is 25 times the digit, plus 1."""
    count = max(3 * colored, 60)
    labels = (np.arange(count) % 10).astype(np.uint8)
    images = np.random.default_rng(0).integers(1, 256, (count, 28, 28), np.uint8)
    images[:, 0, 0] = 25 * labels + 1
    files = {
        "train-images-idx3-ubyte": struct.pack(">4I", 2051, count, 28, 28) + images.tobytes(),
        "train-labels-idx1-ubyte": struct.pack(">2I", 2049, count) + labels.tobytes(),
    }
    place("digits", files)
    resize("colored_mnist", domains=dict.fromkeys(("flip20", "flip10", "flip90"), colored))
    angles = catalog.stock_entry("rotated_mnist_lenet").domains
    sizes = {angle: {"train": 20, "val": 8, "test": 20} for angle in angles}
    resize("rotated_mnist_lenet", domains=sizes)
    return images, labels


def dsads():
    """Two activities, with five windows for each person."""
    resize("dsads", domains=dict.fromkeys(["p1_p2", "p3_p4", "p5_p6", "p7_p8"], 20), window=[40, 2])
    random, files = np.random.default_rng(0), {}
    for activity, person, segment in np.ndindex(2, 8, 5):
        lines = (f"{a:.3f},{b:.3f}\n" for a, b in random.normal(activity, 1, (40, 2)))
        files[f"data/a{activity + 1:02}/p{person + 1}/s{segment + 1:02}.txt"] = "".join(lines)
    return {"daily+and+sports+activities.zip": zipped(files)}


def ixmas_clips():
    """GitHub's archive of the clips, with an actor and an action that the paper does not use."""
    actions = ["check-watch", "cross-arms", "scratch-head", "sit-down", "get-up"]
    files = {}
    for camera in range(5):
        for place, take in enumerate(["alba1", "daniel3"]):
            for label, action in enumerate(actions):
                name = f"{take}_{label + 1:02}_{action}_cam{camera}_frames_0053_0097"
                files[f"{name}.avi"], files[f"{name}_tag.mat"] = clip_of(label, camera, place), b"x"
        files[f"amel1_01_check-watch_cam{camera}_frames_0001_0050.avi"] = b"never read"
        files[f"alba1_07_walk_cam{camera}_frames_0498_0640.avi"] = b"never read"
    commit = "4ad6a6c8c0b450357ec87bf6b972f8784b6be618"
    inside = {f"7404Aproject-{commit}/ixmas/{name}": content for name, content in files.items()}
    return {f"{commit}.zip": zipped(inside)}


def flowers():
    resize("flowers", domains={"vgg-flowers": {"train": 12, "val": 6}})
    labels = np.arange(24) % 3
    images = {
        f"jpg/image_{number:05}.jpg": encoded(image(label, number), "JPEG")
        for number, label in enumerate(labels, 1)
    }
    parts = {"trnid": np.arange(7, 19), "valid": np.arange(1, 7), "tstid": np.arange(19, 25)}
    return {
        "102flowers.tgz": tarred(images),
        "imagelabels.mat": mat(labels=labels + 1),
        "setid.mat": mat(**parts),
    }


def decathlon_small():
    """The makers' archives. DTD has a class too many, and each traffic sign has three frames."""
    sizes = {"cifar100": 30, "dtd": 20, "gtsrb": 30, "omniglot": 20}
    resize("decathlon_small", domains=sizes | {"vgg-flowers": {"train": 12, "val": 6}})
    labels = [number % 3 for number in range(30)]
    pixels = np.stack([image(label, 100, n, size=32) for n, label in enumerate(labels)])
    batch = {
        b"fine_labels": labels,
        b"coarse_labels": [0] * 30,
        b"data": pixels.transpose(0, 3, 1, 2).reshape(30, -1),
    }
    signs = {
        f"GTSRB/Final_Training/Images/{label:05}/{track:05}_{frame:05}.ppm": encoded(
            image(label, 101, track, frame, size=16 + frame), "PPM"
        )
        for label, track, frame in np.ndindex(2, 5, 3)
    }
    drawings = {
        f"{half}.zip": zipped(
            {
                f"{half}/{alphabet}/character{label}/{n}.png": encoded(image(label, seed, n))
                for label, n in np.ndindex(2, 5)
            }
        )
        for half, alphabet, seed in [
            ("images_background", "Greek", 102),
            ("images_evaluation", "Tibetan", 103),
        ]
    }
    textures = folders(["images"], ["banded", "bumpy", "zigzagged"], 10, "dtd/")
    return flowers() | {
        "cifar-100-python.tar.gz": tarred({"cifar-100-python/train": pickle.dumps(batch, 2)}),
        "GTSRB_Final_Training_Images.zip": zipped(signs),
        "dtd-r1.0.1.tar.gz": tarred(textures),
        **drawings,
    }


def stays():
    """Of 420, twenty have no race. Those with earlier stays come back."""
    random = np.random.default_rng(0)
    earlier = random.integers(0, 4, 420)
    frame = {
        "encounter_id": np.arange(420),
        "patient_nbr": random.integers(0, 300, 420),
        "race": ["?"] * 20 + ["Caucasian", "Asian"] * 200,
        "admission_source_id": [7, 1, 7, 4] * 105,
        "number_inpatient": earlier,
        "diag_1": ["250.01", "V57", "?", "428"] * 104 + ["428", "7", "428", "8"],
        "readmitted": np.array(["NO", "NO", ">30", "<30"])[earlier],
    }
    return pd.DataFrame(frame)


def readmission():
    sizes = {"train": 160, "val": 20, "test": 20}, {"val": 20, "test": 180}
    resize(
        "readmission",
        domains=dict(zip(["other_sources", "emergency_room"], sizes, strict=True)),
        width=3,
    )
    table = stays().to_csv(index=False)
    return {"dataset_diabetes.zip": zipped({"dataset_diabetes/diabetic_data.csv": table})}
