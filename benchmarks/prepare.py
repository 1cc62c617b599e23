"""How preparation scales: python benchmarks/prepare.py [SMALL LARGE]

Each size is identified and prepared from cold, in a process of its own. Linux only, since it reads
private memory from /proc.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

# As a job does it, imports included in the memory but not in the time.
JOB = """
import time
import epidg.workflow.process.preload
from epidg.training.devices import usable_cores
from epidg.data.own import OwnData, OwnSettings
from epidg.data.prepare import prepare
started = time.perf_counter()
data = OwnData(OwnSettings(path="images"))
identity = data.identity()
stores = {domain: data.store_path(identity, domain, 112) for domain in identity.digests}
prepare(data, stores, identity.sample_kind, 112, usable_cores())
print(time.perf_counter() - started)
"""


def make_images(root: Path, count: int) -> None:
    """JPEGs of 160 x 120 pixels, in 4 domains and 25 classes."""
    random, files = np.random.default_rng(0), []
    for _ in range(200):
        file = io.BytesIO()
        blocks = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
        blocks.resize((160, 120)).save(file, "JPEG")
        files.append(file.getvalue())
    for number in range(count):
        path = root / f"domain{number % 4}" / f"class{number // 4 % 25}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[number % len(files)])


def measure(count: int) -> tuple[float, float]:
    """Seconds, and the peak of private memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        make_images(Path(folder, "images"), count)
        os.sync()
        job = subprocess.Popen([sys.executable, "-c", JOB], cwd=folder, stdout=subprocess.PIPE)
        peak = 0
        while job.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.05)
        return float(job.communicate()[0]), peak / 1000


if __name__ == "__main__":
    seconds = []
    for count in map(int, sys.argv[1:] or (10_000, 100_000)):
        elapsed, memory = measure(count)
        seconds.append(elapsed)
        print(f"{count:>9,} images: {elapsed:6.1f} s, {memory:5.0f} MB private")
    print(f"ratio: {seconds[-1] / seconds[0]:.1f}")
