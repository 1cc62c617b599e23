"""Each stock method's losses on a fixed problem, against which a refactoring is checked.

After raising a method's version: PYTHONPATH=tests python tests/release/loss_curves.py METHOD...
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from helpers import feature_files, image_folders, own, split_of
from method_tools import CONVNET, MLP

from epidg.methods import METHODS
from epidg.training.loop import train
from epidg.training.settings import TrainSettings

FILE = Path(__file__).resolve().with_suffix(".json")
STEPPING = [name for name, kind in METHODS.items() if not kind.fits_once]


def curve(name):
    """Each term's value at each step. It writes its data to the working directory."""
    kind = METHODS[name]
    on_maps = kind.Settings.needs_pixels
    data = image_folders("images") if on_maps else feature_files("rows")
    settings = TrainSettings(steps=8, batch_per_domain=4, lr=0.02)
    trained = train(
        kind, kind.Settings(), CONVNET if on_maps else MLP, settings, split_of(own(data)), 0
    )
    points = trained.history["curve"]
    terms = sorted({term for point in points for term in point} - {"step"})
    return {term: [point[term] for point in points if term in point] for term in terms}


if __name__ == "__main__":
    torch.set_num_threads(1)
    curves = json.loads(FILE.read_text()) if FILE.exists() else {}
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for method in sys.argv[1:] or STEPPING:
            curves[method] = {"version": METHODS[method].version, "losses": curve(method)}
    lines = (f" {json.dumps(method)}: {json.dumps(curves[method])}" for method in sorted(curves))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
