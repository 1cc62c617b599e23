"""MATLAB, NumPy, HDF5 and Parquet files, whatever their keys and shapes."""

import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from helpers import SHARED, blobs, feature_files, needs_real_data, own, put, split_of

from epidg.data.readers.reading import read_alike
from epidg.data.readers.table import TableSettings
from epidg.errors import UserError

X, Y = blobs(0, rows=12, width=5)
WORDS = np.array(["ant", "bee", "cow"])[Y]
SPARSE = scipy.sparse.csc_array(X)


def mat(**arrays):
    scipy.io.savemat("north.mat", arrays)
    return "north.mat"


def npz(**arrays):
    np.savez("north.npz", **arrays)
    return "north.npz"


def hdf5(arrays):
    with h5py.File("north.h5", "w") as file:
        for name, array in arrays.items():
            file[name] = array
    return "north.h5"


def mat73(sparse):
    """As MATLAB writes it: HDF5 behind a header, transposed, with text in referenced cells."""
    with h5py.File("north.mat", "w", userblock_size=512) as file:
        if sparse:
            fea = file.create_group("fea")
            fea.update(
                {
                    "data": SPARSE.data,
                    "ir": SPARSE.indices.astype("u8"),
                    "jc": SPARSE.indptr.astype("u8"),
                }
            )
            fea.attrs["MATLAB_sparse"] = len(X)
        else:
            file["fea"] = X.T
        file["fea"].attrs["MATLAB_class"] = np.bytes_("double")
        cells = file.create_dataset("gnd", (1, len(X)), h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
        for row, word in enumerate(WORDS):
            text = file.create_dataset(f"#refs#/{row}", data=[[ord(c)] for c in word], dtype="u2")
            text.attrs["MATLAB_class"] = np.bytes_("char")
            cells[0, row] = text.ref
    return "north.mat"


def parquet(frame):
    frame.to_parquet("north.parquet")
    return "north.parquet"


def sparse_npz():
    scipy.sparse.save_npz("north.npz", scipy.sparse.csr_array(np.c_[X, Y]))
    return "north.npz"


FORMS = {
    "mat, labels from 1": lambda: mat(fts=X, labels=Y[:, None] + 1),
    "mat, odd names": lambda: mat(zork=X, blip=Y, version=3),
    "mat, transposed": lambda: mat(desc=X.T, labels=Y[None]),
    "mat, sparse": lambda: mat(fea=SPARSE, gnd=Y),
    "mat, labels last": lambda: mat(data=np.c_[X, Y + 1]),
    "mat, labels in the last row": lambda: mat(data=np.c_[X, Y + 1].T),
    "mat, cell of words": lambda: mat(X=X, Y=WORDS.astype(object)),
    "mat, struct": lambda: mat(amazon={"feas": X, "label": Y}),
    "mat 7.3": lambda: mat73(False),
    "mat 7.3, sparse": lambda: mat73(True),
    "npz, unnamed": lambda: npz(arr_0=X, arr_1=WORDS),
    "npz, one-hot": lambda: npz(x=X, y=np.eye(3)[Y]),
    "npz, extras": lambda: npz(
        features=X, pca=X[:, :2], labels=Y, classes=np.array(["a", "b", "c"])
    ),
    "npz, sparse": sparse_npz,
    "hdf5, as the authors write it": lambda: hdf5({"images": X, "labels": Y.astype("i1")}),
    "hdf5, nested words": lambda: hdf5({"g/emb": X, "g/class": WORDS.astype("S")}),
    "parquet, columns": lambda: parquet(
        pd.DataFrame(X, index=range(5, 29, 2)).rename(columns=str).assign(Label=Y)
    ),
    "parquet, lists": lambda: parquet(
        pd.DataFrame({"embedding": list(X), "label": pd.Categorical(WORDS)})
    ),
}


@pytest.mark.parametrize("write", FORMS.values(), ids=FORMS)
def test_features_and_labels_are_found(project, write):
    [table] = read_alike([Path(write())], TableSettings())
    np.testing.assert_array_equal(table.features, X)
    np.testing.assert_array_equal(np.unique(table.text["label"], return_inverse=True)[1], Y)


@pytest.mark.parametrize(
    "names", ["{part}/data {part}/target", "X_{part} y_{part}", "{part}_features {part}_labels"]
)
def test_parts_in_the_arrays_names(project, names):
    arrays = {}
    for part, rows in (("train", slice(9)), ("test", slice(9, 12))):
        arrays |= dict(zip(names.format(part=part).split(), (X[rows], Y[rows]), strict=True))
    assert [s.part for s in own(hdf5(arrays)).samples("north")] == ["train"] * 9 + ["test"] * 3


@pytest.mark.parametrize(
    ("write", "message", "cure"),
    [
        (
            lambda: npz(a=X, b=2 * X, y=Y),
            r"several arrays .* a \(12 x 5\)",
            {"columns": {"features": "a"}},
        ),
        (
            lambda: npz(x=X, p=Y, q=Y % 2),
            "several arrays could be the labels",
            {"columns": {"label": "p"}},
        ),
        (lambda: npz(x=X[:5], y=Y[:5]), "rows or its columns", {"samples_in": "rows"}),
    ],
)
def test_doubt_is_named_and_a_setting_settles_it(project, write, message, cure):
    with pytest.raises(UserError, match=message):
        read_alike([Path(write())], TableSettings())
    [table] = read_alike([Path(write())], TableSettings(**cure))
    np.testing.assert_array_equal(table.features, X[: len(table.features)])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: npz(x=np.where(np.arange(12)[:, None] == 6, np.inf, X), y=Y), "in 1 row: row 7"),
        (lambda: npz(x=X, y=Y[:-1]), "12 samples but 11 labels"),
        (lambda: npz(x=X), "does not look like labels"),
        (lambda: put("north.mat", Path(mat(x=X, y=Y)).read_bytes()[:200]), "cannot be read"),
        (lambda: put("north.parquet", b"PAR1"), "cannot be read as Parquet"),
        (lambda: mat(x=scipy.sparse.csc_array((10**6, 10**4)), y=Y), "over the limit"),
        (
            lambda: parquet(pd.DataFrame({"x": [[1.0], [1.0, 2]], "label": [0, 1]})),
            "row 2: 'x' holds 2",
        ),
        (lambda: put("north.xlsx", b"PK"), "cannot be read as a workbook"),
        (lambda: put("north.pkl", b""), "Save it as CSV"),
    ],
)
def test_damage_is_named(project, write, message):
    with pytest.raises(UserError, match=f"north.*{message}"):
        read_alike([Path(write())], TableSettings())


def test_nothing_is_unpickled(project):
    class Maker:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    file = npz(x=X, labels=np.array([Maker()] * len(X)))
    with pytest.raises(UserError, match="'labels' holds pickled objects"):
        read_alike([Path(file)], TableSettings())
    assert not Path("ran").exists()


def test_unequal_widths_name_the_files(project):
    np.savez(feature_files() / "west.npz", x=X, y=Y)
    with pytest.raises(UserError, match="south.npz has 6, data/mine/west.npz has 5"):
        own().identity()


def test_files_that_count_from_0_and_from_1_are_not_mixed_in_silence(project):
    root = feature_files()
    clean = own().identity().digests
    features, labels = blobs(2)
    np.savez(root / "west.npz", x=features, y=labels + 1)
    with pytest.raises(UserError, match="first_label: {north: 0, south: 0, west: 1}"):
        own().identity()
    assert own(first_label={"west": 1}).identity().digests == clean


def test_one_table_is_the_same_data_as_a_file_for_each_domain(project):
    feature_files()
    frames = [
        pd.DataFrame(blobs(seed)[0]).add_prefix("f").assign(label=blobs(seed)[1], domain=domain)
        for seed, domain in enumerate(["north", "south", "west"])
    ]
    pd.concat(frames).to_csv("data/all.tsv", sep="\t")
    pd.concat(frames).to_parquet("data/all.parquet")
    for path in ("data/all.tsv", "data/all.parquet"):
        assert own(path).identity().digests == own().identity().digests


@needs_real_data
@pytest.mark.parametrize(
    ("path", "sizes", "width", "classes"),
    [
        ("features/office_caltech_surf", [958, 1123, 157, 295], 800, 10),
        ("features/office_caltech_decaf6", [157, 295], 4096, 10),
        ("features/pacs_hdf5", [208, 171], 512, 7),
        ("digits/usps.h5", [7291 + 2007], 256, 10),
    ],
)
def test_real_feature_files(project, path, sizes, width, classes):
    data = own(SHARED / path)
    domains = [data.samples(domain) for domain in data.identity().digests]
    assert [len(samples) for samples in domains] == sizes
    assert {(s[0].content.size, len({x.label for x in s})) for s in domains} == {(width, classes)}


def test_numbers_as_labels_are_in_their_natural_order(project):
    feature_files(width=12, classes=12)
    assert list(split_of(own()).classes[0]) == [str(number) for number in range(12)]
