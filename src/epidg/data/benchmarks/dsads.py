"""Daily and Sports Activities: `a<activity>/p<person>/s<segment>.txt`, a window in each file."""

from functools import partial
from pathlib import Path

import numpy as np

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.readers.folders import listing
from epidg.data.samples import Sample
from epidg.errors import UserError


class Dsads(Benchmark):
    def read(self, domain: str) -> list[Sample]:
        """Return the sensor recordings of a domain's people, labelled by their activity.

        A sample is one short time window. The domain `p1_p2` holds the persons `p1` and `p2`.
        """
        root = self.require(domain, "a01/p1/").parents[1]
        return [
            Sample(
                f"{activity.name}/{person}/{file.name}", activity.name, partial(self._window, file)
            )
            for activity in listing(root)[0]
            for person in domain.split("_")
            for file in sorted((activity / person).glob("s*.txt"))
        ]

    def _window(self, file: Path) -> np.ndarray:
        """Read one file as an array of time steps by channels."""
        steps, channels = self.entry.window
        try:
            window = np.loadtxt(file, np.float32, delimiter=",")
        except ValueError:
            window = np.empty(0, np.float32)
        if window.shape != (steps, channels):
            raise UserError(f"{file} is not {steps} lines of {channels} numbers. Get it again.")
        return window
