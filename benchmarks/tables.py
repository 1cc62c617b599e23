"""A large CSV, from the file to the prepared stores, against pandas: python benchmarks/tables.py"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import ratio, spread, timed

ROWS, FEATURES, ROUNDS = 500_000, 20, 3
# Each in a new process, which prints its time without the imports.
PANDAS = """
import time, pandas
started = time.perf_counter()
pandas.read_csv("sites.csv")
"""
OURS = """
import time, pandas, pyarrow.compute, pyarrow.csv
from epidg.data.own import OwnData, OwnSettings
from epidg.data.prepare import prepare
started = time.perf_counter()
data = OwnData(OwnSettings(path="sites.csv"))
identity = data.identity()
stores = {domain: data.store_path(identity, domain, 0) for domain in identity.digests}
prepare(data, stores, identity.kind, 0)
"""
END = "open('seconds', 'w').write(str(time.perf_counter() - started))"


def write_table(file: Path) -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, FEATURES)).round(4)).add_prefix("feature_")
    frame["domain"] = random.choice(["north", "south", "east", "west"], ROWS)
    frame["label"] = random.choice(["sick", "well"], ROWS)
    frame.to_csv(file, index=False)


def seconds(program: str, table: Path) -> float:
    with TemporaryDirectory() as folder:
        os.symlink(table, Path(folder, table.name))
        timed("-c", program + END, folder=Path(folder))
        return float(Path(folder, "seconds").read_text())


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        write_table(table := Path(folder, "sites.csv"))
        pairs = [(seconds(OURS, table), seconds(PANDAS, table)) for _ in range(ROUNDS)]
    ours, theirs = zip(*pairs, strict=True)
    print(f"{ROWS:,} rows of {FEATURES} features: {spread(ours)} s, and pandas {spread(theirs)} s")
    ratio("to the stores / pandas.read_csv", ours, theirs, most=4)
