"""What the benchmarks share. It does not import torch, which some of them time."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range."""
    middle, least, most = (f"{v:.{digits}f}" for v in (median(values), min(values), max(values)))
    return f"{middle} ({least} to {most})" if len(values) > 1 else middle


def verdict(value: float, least: float | None = None, most: float | None = None) -> str:
    if least is not None:
        return f"at least {least:g}: {'met' if value >= least else 'MISSED'}"
    return "" if most is None else f"at most {most:g}: {'met' if value <= most else 'MISSED'}"


def ratio(
    what: str,
    above: Sequence[float],
    below: Sequence[float],
    least: float | None = None,
    most: float | None = None,
) -> None:
    """Taken within each round, so that both sides have met the same state of the machine."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    print(f"  {what:52} {spread(ratios):24} {verdict(median(ratios), least, most)}", flush=True)


def timed(*arguments: str, folder: Path | None = None) -> float:
    """The seconds that Python takes with these arguments."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - started


def unpack(commit: str, folder: Path) -> Path:
    """Write the repository's files at this commit into `folder`, and return that."""
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


class PeakMemory(threading.Thread):
    """Of a process, in GB. On Linux it leaves out mapped files, which all runs share."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.gigabytes, self._process = 0.0, psutil.Process(pid)
        self.start()

    def run(self) -> None:
        with suppress(psutil.Error):
            while (memory := self._process.memory_info()).rss:
                private = memory.rss - getattr(memory, "shared", 0)
                self.gigabytes = max(self.gigabytes, private / 1e9)
                time.sleep(0.05)
