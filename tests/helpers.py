"""Small data to learn from, and ways to run a study on it."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import forked
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image

from epidg import stages
from epidg.data.own import OwnData, OwnSettings
from epidg.data.prepare import prepare
from epidg.data.splits import SplitSettings, split_sources
from epidg.data.store import Store
from epidg.metrics import BLOCKS
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records.pending import Work
from epidg.report.listings import all_scores
from epidg.report.results import Results
from epidg.stages.runtime import Runtime
from epidg.workflow import resources
from epidg.workflow.packs import groups_of

CHECKOUT = Path(__file__).parents[1]
CPU = torch.device("cpu")
DOMAINS = ("north", "south", "west")
CLASSES = ("cat", "dog", "eel")
SHARED = Path(os.environ.get("EPIDG_REAL_DATA", Path(__file__).parents[2] / "shared/data"))
needs_real_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the real data: point EPIDG_REAL_DATA at it"
)


def picture(label, random, size=16):
    """Noise, with the colour channel that the label names turned up."""
    pixels = random.integers(0, 110, (size, size, 3), dtype=np.uint8)
    pixels[..., label % 3] += 120
    return pixels


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, kind, **options)
    return file.getvalue()


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def image_folders(root="data/mine", domains=DOMAINS, classes=CLASSES, each=5):
    random = np.random.default_rng(0)
    for domain in domains:
        for label, name in enumerate(classes):
            for number in range(each):
                put(f"{root}/{domain}/{name}/{number}.png", encoded(picture(label, random)))
    return Path(root)


def blobs(seed, rows=60, width=6, classes=3):
    """Well separated classes, shifted a little by the seed, which stands for a domain."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    features = random.normal(0, 0.5, (rows, width)) + random.normal(0, 0.3, width)
    features[np.arange(rows), labels] += 3
    return features.astype(np.float32), labels


def feature_files(root="data/mine", domains=DOMAINS, **shape):
    Path(root).mkdir(parents=True, exist_ok=True)
    for seed, domain in enumerate(domains):
        features, labels = blobs(seed, **shape)
        np.savez(f"{root}/{domain}.npz", features=features, labels=labels)
    return Path(root)


def window_files(root="data/mine"):
    """60 windows of 12 steps and 3 channels in each domain. A class raises its own channel."""
    Path(root).mkdir(parents=True, exist_ok=True)
    for seed, domain in enumerate(DOMAINS):
        labels = np.arange(60) % 3
        windows = np.random.default_rng(seed).normal(3 * np.eye(3)[labels, None], 0.5, (60, 12, 3))
        np.savez(f"{root}/{domain}.npz", x=windows * [1, 10, 100], y=labels)
    return Path(root)


def patients(sizes=(150, 120, 90), effect=2.5, seed=0):
    """A table of several hospitals, with gaps, a category and an outcome that a fifth have."""
    random, rows = np.random.default_rng(seed), sum(sizes)
    age, smoker = random.normal(55, 10, rows), random.random(rows) < 0.3
    risk = effect * ((age - 55) / 10 + smoker) + random.logistic(size=rows)
    frame = {
        "id": range(1, rows + 1),
        "hospital": np.repeat([f"site{number}" for number in range(len(sizes))], sizes),
        "age": age.round(1),
        "smoker": np.where(smoker, "yes", "no"),
        "pressure": np.where(random.random(rows) < 0.2, np.nan, random.normal(130, 15, rows)),
        "outcome": (risk > np.quantile(risk, 0.8)).astype(int),
    }
    return pd.DataFrame(frame)


def patient_study(frame, **changes):
    put("data/patients.csv", frame.to_csv(index=False))
    columns = {"label": "outcome", "domain": "hospital", "categorical": "auto"}
    study(dataset={"path": "data/patients.csv", "columns": columns}, **changes)


def zipped(files):
    raw = io.BytesIO()
    with zipfile.ZipFile(raw, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return raw.getvalue()


def tarred(files, mode="w:gz"):
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            data = content.encode() if isinstance(content, str) else content
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return raw.getvalue()


def own(path="data/mine", **settings):
    return OwnData(OwnSettings(path=str(path), **settings))


def stores(dataset, size=16):
    identity = dataset.identity()
    paths = {domain: dataset.store_path(identity, domain, size) for domain in identity.digests}
    prepare(dataset, paths, identity.sample_kind, size)
    return {domain: Store(path) for domain, path in paths.items()}


def counts(data):
    return {name: dict(Counter(data.domain(name).labels)) for name in data.identity().digests}


def told(data):
    return " ".join(data.identity().summary_lines())


def split_of(dataset, size=16, seed=0):
    return split_sources(list(stores(dataset, size).values()), SplitSettings(), seed)


def study(name="mine", /, **changes):
    settings = {
        "dataset": {"path": "data/mine"},
        "network": {"name": "mlp", "hidden": [16], "image_size": 8},
        "train": {"steps": 30, "batch_per_domain": 8, "lr": 0.01, "validate_every": 10},
        "methods": {"agg": {}},
    }
    put(f"config/studies/{name}.yaml", yaml.safe_dump(settings | changes, sort_keys=False))


def plan_of(name="mine"):
    return Plan.named(name, read_config())


def run_here(name="mine"):
    """Every stage in this process: the pipeline without Snakemake's start-up time."""
    plan = plan_of(name)
    # It copies no run from another study, since tests train a study twice to compare the two.
    elsewhere = Work(plan).to_copy
    stages.run_all(Work(plan, retrain=elsewhere, rescore=elsewhere), Runtime())
    return Results(plan)


def score_rows(results):
    """The rows of results.csv."""
    return all_scores(results).to_dict("records")


def made_up_run(**changes):
    """The record of a run that was never trained."""
    record = dict.fromkeys(["settings", "network", "train", "split", "data", "versions"], {})
    record |= dict.fromkeys(["run", "method", "dataset", "weights_sha256"], "")
    record |= {"seed": 0, "threads": 1, "seconds": 1, "device": "cpu", "precision": "float32"}
    return (
        record | {"selected": {"step": 1, "accuracy": 1}, "curve": [], "validation": []} | changes
    )


def steady_score(accuracy, samples=10_000):
    """A made-up score that is the same without any block of its samples."""
    blocks = {"accuracy": " ".join([str(accuracy)] * BLOCKS)}
    return {"accuracy": accuracy, "samples": samples, "without_each_block": blocks, "sha256": ""}


def rare_outcome(rows=1500, seed=1):
    """Three sites, where one row in twenty has an event. `no_event` sorts second."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(3 * rows, 3)).round(3), columns=list("abc"))
    event = random.random(len(frame)) < 1 / (1 + np.exp(3.6 - 1.1 * frame.a))
    labels = np.where(event, "event", "no_event")
    return frame.assign(site=np.repeat(DOMAINS, rows), label=labels)


def training_jobs(plan, machine):
    """The runs of each training job that a launch would start, with what the job asks for."""
    work = Work(plan)
    return [
        (runs, resources.for_training(work, machine, runs)) for runs in groups_of(work, machine)
    ]


def scoring_demands(plan, machine):
    work = Work(plan)
    return [resources.for_scoring(work, machine, scores) for scores in work.to_score.values()]


def unbroken(name="mine"):
    """The study's records when nothing disturbs it. They are moved away, or a launch would copy."""
    runs = run_here(name).runs
    shutil.rmtree(f"results/{name}")
    return runs


def command(module, *arguments, status=0, **options):
    """What it printed, which is never a traceback. With `options` it is a new interpreter."""
    if options:
        arguments, both = [sys.executable, "-m", module, *arguments], subprocess.STDOUT
        done = subprocess.run(
            arguments, stdout=subprocess.PIPE, stderr=both, text=True, timeout=600, **options
        )
        returned, said = done.returncode, done.stdout
    else:
        returned, said = forked.run_module(module, arguments)
    assert returned == status, said
    assert "Traceback" not in said, said
    return said


def snakemake(*arguments, **options):
    return command("snakemake", *arguments, "--cores", "1", **options)


ALTERED = """\
import os, time
from dataclasses import replace
from epidg.project import Config
from epidg import stages
real = stages.train
{}
"""


def alter(worker, controller=""):
    """Have the rules call the function `train` that `worker` defines, in place of the stage."""
    put("altered.py", ALTERED.format(worker))
    hook = "import altered\ntrain.stage = altered.train\n"
    put("Snakefile", controller + Path("Snakefile").read_text() + hook)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def stamps(pattern):
    """When each file was written, to tell which ones a command has made anew."""
    return {
        path: path.stat().st_mtime_ns for path in Path("results").rglob(pattern) if path.is_file()
    }


def made_since(before, pattern="*.safetensors"):
    return sorted(path for path, at in stamps(pattern).items() if before.get(path) != at)


def same_weights(first, second):
    first, second = first.state_dict(), second.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)
