"""Twenty `kill -9` of the whole pipeline: pytest -s tests/integration/check_kills.py

It takes minutes, so the file's name keeps it out of the default tests.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from helpers import image_folders, put, snakemake, stamps, study

from epidg.methods import METHODS

TABLE = Path("results/mine/table.md")


def outcome():
    return TABLE.read_text(), {path: path.read_bytes() for path in stamps("*.safetensors")}


def start_afresh():
    for folder in ("results", "data/prepared", ".snakemake"):
        shutil.rmtree(folder)


def test_twenty_kills_end_in_the_same_table_and_the_same_bytes(project):
    image_folders()
    put("config/config.yaml", "device: cpu\ncheckpoint_minutes: 0.002")
    methods = {name: {} for name in METHODS if name != "untrained"}
    for name in ("metacnn", "mixstyle"):
        methods[name] = {"network": {"name": "convnet", "image_size": 16, "hidden": [8]}}
    study(targets="west", methods=methods, train={"steps": 40, "batch_per_domain": 4})
    started = time.monotonic()
    snakemake()
    seconds, unbroken = time.monotonic() - started, outcome()
    start_afresh()

    moments, kills = random.Random(0), 0
    while kills < 20:
        command = [sys.executable, "-m", "snakemake", "--cores", "1"]
        launch = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            assert launch.wait(moments.uniform(0.05, 0.5) * seconds) == 0
        except subprocess.TimeoutExpired:
            os.killpg(launch.pid, signal.SIGKILL)
            launch.wait()
            kills += 1
            saved = len(list(Path(".snakemake").rglob("*.pt")))
            print(len(stamps("run.json")), "runs,", len(stamps("accuracy*")), "scores,", saved)
        else:
            assert outcome() == unbroken
            start_afresh()
    snakemake()
    assert outcome() == unbroken
