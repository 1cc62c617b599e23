"""How PyTorch's threads wait for each other. It must be chosen before PyTorch is imported."""

import os


def wait_briefly() -> None:
    """Make PyTorch's idle threads spin only briefly before they sleep, unless the user has chosen.

    By default they spin for milliseconds, on the core that the thread they wait for needs. A run
    beside one busy process then takes 3.6 times as long.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
