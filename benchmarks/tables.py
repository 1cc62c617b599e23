"""A large CSV, from the file to the prepared stores, against pandas: python benchmarks/tables.py"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import ratio, spread, timed

ROWS, FEATURES, ROUNDS = 500_000, 20, 7
# Each runs in a new process, which notes its time without the imports, and its peak memory.
PANDAS = """
import time, pandas
started = time.perf_counter()
pandas.read_csv("sites.csv")
"""
OURS = """
import time, pandas, pyarrow.parquet, epidg.data.readers.reading
from epidg.data.own import OwnData, OwnSettings
from epidg.data.prepare import prepare
started = time.perf_counter()
data = OwnData(OwnSettings(path="sites.csv"))
identity = data.identity()
stores = {domain: data.store_path(identity, domain, 0) for domain in identity.digests}
prepare(data, stores, identity.sample_kind, 0)
"""
END = """
seconds = time.perf_counter() - started
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
open("cost", "w").write(f"{seconds} {int(peak) / 1024}")
"""


def write_table(file: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, FEATURES)).round(4)).add_prefix("feature_")
    frame["domain"] = random.choice(["north", "south", "east", "west"], rows)
    frame["label"] = random.choice(["sick", "well"], rows)
    frame.to_csv(file, index=False)


def cost(program: str, table: Path) -> list[float]:
    """Return the seconds and the megabytes."""
    with TemporaryDirectory() as folder:
        os.symlink(table, Path(folder, table.name))
        timed("-c", program + END, folder=Path(folder))
        return list(map(float, Path(folder, "cost").read_text().split()))


def costs(rows: int, *programs: str) -> np.ndarray:
    """Return them by program, seconds or megabytes, and round."""
    with TemporaryDirectory() as folder:
        write_table(table := Path(folder, "sites.csv"), rows)
        rounds = [[cost(program, table) for program in programs] for _ in range(ROUNDS)]
    return np.moveaxis(rounds, 0, -1)


if __name__ == "__main__":
    ours, theirs = costs(ROWS, OURS, PANDAS)
    [larger] = costs(10 * ROWS, OURS)
    for place, unit in enumerate(("s", "MB")):
        both = f"{spread(ours[place])} {unit}, and pandas {spread(theirs[place])} {unit}"
        print(f"{ROWS:,} rows of {FEATURES} features: {both}")
        ratio("to the stores / pandas.read_csv", ours[place], theirs[place], most=3)
        ratio("ten times the rows", larger[place], ours[place], most=12)
