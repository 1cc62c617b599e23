"""The endings of files that hold tables or arrays."""

from pathlib import Path

DELIMITED = frozenset({".csv", ".tsv", ".tab"})
PARQUET = frozenset({".parquet", ".pq"})
ARRAYS = frozenset({".mat", ".npz", ".npy", ".h5", ".hdf5", ".hdf"})
WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
COMPRESSED = frozenset({".gz", ".bz2", ".xz", ".zip"})
OTHER_TEXT = frozenset({".txt", ".data", ".dat", ".arff", ".svmlight", ".svm", ".libsvm"})

# A file with one of these endings is data. One with any of the others may also be notes or a copy.
SURE = DELIMITED | PARQUET | ARRAYS
ALL = SURE | WORKBOOKS | COMPRESSED | OTHER_TEXT


def stem_of(file: Path) -> str:
    """Return a file's name without its endings, so that `coast.csv.gz` gives `coast`."""
    inner = Path(file.stem)
    is_packed = file.suffix.lower() in COMPRESSED and inner.suffix.lower() in ALL
    return inner.stem if is_packed else file.stem
