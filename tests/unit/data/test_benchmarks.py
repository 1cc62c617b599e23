"""Each benchmark's reader, on generated files of its documented format, served from loopback."""

import gzip
import json
import shutil

import numpy as np
import pytest
import standins
from benchmark_tools import assert_colours_match, benchmark, prepared, snapshot
from helpers import (
    blobs,
    encoded,
    plan_of,
    run_here,
    study,
    tarred,
    zipped,
)
from standins import PACS_SIZES, folders, mat, place, resize, serve

from epidg.data.benchmarks import catalog
from epidg.errors import Unavailable, UserError
from epidg.report.tables.results_table import make_table


@pytest.mark.parametrize("packaging", ["parquet", "domainbed", "dassl"])
def test_pacs_is_the_same_in_every_packaging(project, server, packaging):
    resize("pacs", domains=PACS_SIZES)
    place("pacs", standins.pacs_images("PACS/") | standins.pacs_lists("lists/"))
    assert_colours_match(prepared("pacs"), standins.PACS_CLASSES)
    from_folders = snapshot("pacs")
    assert from_folders["photo"][1]["part"][:3] == ["train", "val", "train"]
    files = {
        "parquet": {"pacs.parquet": standins.pacs_parquet(), **standins.pacs_lists()},
        "domainbed": {"PACS.zip": zipped(standins.pacs_images("kfold/")), **standins.pacs_lists()},
        "dassl": {
            "pacs_dassl.zip": zipped(
                standins.pacs_images("pacs/images/") | standins.pacs_lists("pacs/splits/")
            )
        },
    }
    serve(server, "pacs", files[packaging])
    assert snapshot("pacs") == from_folders


def test_the_authors_hdf5_is_bgr_and_the_table_names_it(project):
    resize("pacs", domains=PACS_SIZES)
    place("pacs", standins.pacs_hdf5())
    assert_colours_match(prepared("pacs"), standins.PACS_CLASSES)
    study(dataset="pacs", targets="photo")
    table = make_table(run_here())
    assert "Stand-in data" in table.caption
    assert any("HDF5" in note for note in table.notes)


def test_vlcs_features(project, server):
    serve(server, "vlcs", standins.vlcs())
    sun = prepared("vlcs")["SUN09"]
    np.testing.assert_array_equal(sun.inputs, blobs(3, 40, 4096, 5)[0])
    assert list(sun.manifest["label"][:6]) == list("123451")
    shutil.rmtree("data/prepared")
    place("vlcs", {"SUN09.mat": mat(train_features=np.ones((40, 4096)), train_labels=np.ones(40))})
    with pytest.raises(UserError, match="SUN09.mat has nothing called 'data'"):
        prepared("vlcs")


def test_ixmas_keeps_five_actions_and_is_identified_by_its_content(project):
    study(dataset="ixmas")
    assert "cam0.mat to cam4.mat" in plan_of().dataset.missing(["cam0"])
    planned_without_data = set(plan_of().runs)
    cameras = standins.ixmas()
    place("ixmas", {f"Cam{n}.mat": mat(X=x, Y=y) for n, (x, y) in enumerate(cameras)})
    first = set(plan_of().runs)
    assert first.isdisjoint(planned_without_data)
    store = prepared("ixmas")["cam3"]
    assert store.metadata["counts"] == dict.fromkeys(catalog.entry("ixmas").keep_classes, 6)
    assert store.inputs.argmax(axis=1)[:6].tolist() == [0, 1, 2, 3, 4, 0]
    place("ixmas", {"Cam0.mat": mat(X=cameras[0][0], Y=cameras[0][1] - 1)})
    assert set(plan_of().runs) == first
    place("ixmas", {"Cam0.mat": mat(X=2 * cameras[0][0], Y=cameras[0][1])})
    assert len(set(plan_of().runs) & first) == 1


def test_the_public_ixmas_features_are_labelled_as_others(project, server):
    files = {
        f"dataset/IXMAS_06/baseline_common_dict/data_cam{n}_bow2000.mat": mat(
            desc=x.T, labels=y[None]
        )
        for n, (x, y) in enumerate(standins.ixmas(2000))
    }
    serve(server, "ixmas_bow2000", {"bmvc14.tar.gz": tarred(files)})
    assert prepared("ixmas_bow2000")["cam4"].inputs.shape == (30, 2000)
    assert "not comparable" in benchmark("ixmas_bow2000").identity().notes[0]


def test_decathlon(project, server):
    serve(server, "decathlon", standins.decathlon())
    found = prepared("decathlon", 64)
    assert found["aircraft"].inputs.shape == (18, 64, 64, 3)
    assert_colours_match(found, ["1", "2", "3"])


def assert_greys_match(found):
    for store in found.values():
        assert store.inputs.mean(axis=(1, 2, 3)).tolist() == [
            25 * int(y) for y in store.manifest["label"]
        ]


def test_digits(project, server):
    serve(server, "digits", standins.digits())
    found = prepared("digits", 32)
    assert_greys_match(found)
    assert found["mnist"].metadata["parts"] == {"train": 20, "val": 10, "test": 10}


@pytest.mark.parametrize("usps", ["usps.h5", "zip.test.gz", "usps/test-00000-of-00001.parquet"])
def test_the_other_packagings_of_digits(project, usps):
    files = {n: c for n, c in standins.digits().items() if n.startswith(("train", "t10k", "syn"))}
    images, labels = standins.grey_digits(12, 16)
    table = standins.hub_parquet([encoded(image) for image in images], labels.tolist())
    rows = images.reshape(12, -1) / 255
    text = "\n".join(
        " ".join(map(str, [y, *(2 * row - 1)])) for y, row in zip(labels, rows, strict=True)
    )
    forms = {
        "h5": standins.hdf5({"test/data": rows, "test/target": labels}),
        "gz": gzip.compress(text.encode()),
    }
    ganin = {f"mnist_m/mnist_m_test/{i:08}.png": encoded(image) for i, image in enumerate(images)}
    ganin["mnist_m/mnist_m_test_labels.txt"] = "".join(
        f"{i:08}.png {y}\n" for i, y in enumerate(labels)
    )
    files |= {usps: forms.get(usps.rpartition(".")[2], table), "m.tar.gz": tarred(ganin)}
    place("digits", files | {"cropped_digits/test-00000-of-00001.parquet": table})
    assert_greys_match(prepared("digits", 32))


@pytest.mark.parametrize("clean", ["pickles", "parquet"])
def test_cifar(project, server, clean):
    files = standins.cifar()
    if clean == "parquet":
        del files["cifar-10-python.tar.gz"]
        for part, copies in (("train", 5), ("test", 1)):
            images = [encoded(standins.image(label, size=32)) for label in range(10)] * copies
            files[f"{part}-00000-of-00001.parquet"] = standins.hub_parquet(
                images, [*range(10)] * copies, "img"
            )
    serve(server, "cifar10c", files)
    found = prepared("cifar10c", 32)
    assert len(found) == 76
    assert_colours_match(found, catalog.entry("cifar10c").class_names)
    np.testing.assert_array_equal(found["fog_3"].inputs, found["cifar10"].inputs[-10:].clip(5) - 3)


def test_domainnet_takes_its_samples_from_the_lists_and_painting_lacks_a_class(project, server):
    classes, files, sizes = ["axe", "t-shirt", "the_mona_lisa"], {}, {}
    for domain in catalog.entry("domainnet").domains:
        lacks = "t-shirt" if domain == "painting" else "nothing"
        images = {k: v for k, v in folders([domain], classes).items() if lacks not in k}
        files[f"{domain}.zip"] = zipped(images)  # pic_2 is in neither list
        for part, name in (("train", "pic_0"), ("test", "pic_1")):
            listed = [f"{k} {classes[::-1].index(k.split('/')[1])}" for k in images if name in k]
            files[f"{domain}_{part}.txt"] = "\n".join(listed)
        sizes[domain] = dict.fromkeys(("train", "test"), len(images) // 3)
    resize("domainnet", domains=sizes)
    serve(server, "domainnet", files)
    assert_colours_match(prepared("domainnet"), classes)


def test_terra_incognita_from_the_original_files(project, server):
    classes, images, annotations = ["bird", "bobcat", "cat", "car"], {}, {}
    for number, part in enumerate(("train", "cis_val", "cis_test", "trans_val", "trans_test")):
        rows = [(f"{part}{place}{y}", place, y) for place in (38, 43, 46, 100, 7) for y in range(4)]
        images |= {
            f"eccv_18_all_images_sm/{id}.jpg": encoded(standins.image(y, number))
            for id, _, y in rows
        }
        content = {
            "images": [
                {"id": id, "file_name": f"{id}.jpg", "location": place} for id, place, _ in rows
            ],
            "annotations": [{"image_id": id, "category_id": y} for id, _, y in rows]
            * 2,  # two boxes
            "categories": [{"id": y, "name": name} for y, name in enumerate(classes)],
        }
        annotations[f"eccv_18_annotation_files/{part}_annotations.json"] = json.dumps(content)
    files = {
        "eccv_18_all_images_sm.tar.gz": tarred(images),
        "eccv_18_annotations.tar.gz": tarred(annotations),
    }
    serve(server, "terra_incognita", files)
    with pytest.raises(Unavailable, match="it has 60 samples, not 24,330 or 24,788"):
        prepared("terra_incognita")
    resize("terra_incognita", totals=[60])
    assert_colours_match(prepared("terra_incognita"), classes)


@pytest.mark.parametrize(
    ("name", "width"), [("office_caltech", 800), ("office_caltech_decaf6", 4096)]
)
def test_office_caltech(project, server, name, width):
    features, labels = blobs(0, 20, width, 10)
    surf = {
        f"{d}_SURF_L10.mat": mat(fts=features, labels=labels + 1)
        for d in ("amazon", "Caltech10", "dslr", "webcam")
    }
    domains = catalog.entry(name).domains
    decaf = zipped({f"{d}_decaf.mat": mat(feas=features, labels=labels + 1) for d in domains})
    resize(name, domains=dict.fromkeys(domains, 20))
    serve(server, name, surf | {"office_caltech_decaf6.zip": decaf})
    np.testing.assert_array_equal(prepared(name)["caltech"].inputs, features)
