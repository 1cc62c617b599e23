"""A study on a real Slurm, which start.sh sets up: pytest tests/slurm/check_cluster.py

The file's name keeps it out of the default tests. It needs the `slurm` extra.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import alter, feature_files, plan_of, put, snakemake, stamps, study, unbroken, wait_for

from epidg.report.results import Results

# Each job's steps wait while its gate is shut, so the test decides what happens when.
GATED = """
def train(plan, runtime, **task):
    seed = plan.runs[task["run_id"]].seed
    def wait(what, done, total):
        runtime.progress(what, done, total)
        seen = os.environ["SLURM_JOB_ID"], os.environ.get("CUDA_VISIBLE_DEVICES"), done
        print(*seen, file=open(f"steps{seed}", "a"))
        time.sleep(0 if os.path.exists(f"open{seed}") else 1)
    real(plan, replace(runtime, progress=wait), **task)
"""


def slurm(*arguments):
    return subprocess.check_output(arguments, text=True)


def jobs():
    """This project's, as (id, state, rule, GPUs)."""
    lines = slurm("squeue", "--noheader", "--states=all", "--Format=JobID:|,State:|,Comment:|,"
                  "tres-per-job:|,WorkDir:").splitlines()  # fmt: skip
    rows = (line.strip().split("|") for line in lines)
    return [(i, s, c.split("_")[1], "gpu" in g) for i, s, c, g, d in rows if Path(d) == Path.cwd()]


def steps(seed):
    file = Path(f"steps{seed}")
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def launch():
    local = ["--slurm-status-command", "squeue", "--slurm-no-account"]
    quick = ["--slurm-init-seconds-before-status-checks", "2", "--latency-wait", "10"]
    arguments = [sys.executable, "-m", "snakemake", "--profile", "profiles/slurm", *local, *quick]
    with open("said", "a") as said:
        return subprocess.Popen(arguments, stdout=said, stderr=said)


@pytest.fixture
def settings(project):
    feature_files()
    alter(GATED)
    put("config/config.yaml", "device: auto")
    train = {"steps": 600, "batch_per_domain": 8, "lr": 0.01}
    yield {"targets": "west", "train": train, "runs_per_job": 1}
    print(Path("said").read_text(), jobs())
    if left := [id for id, state, _, _ in jobs() if state in ("PENDING", "RUNNING")]:
        slurm("scancel", *left)


def undisturbed(**settings):
    study("whole", **settings)
    digests = {run: record["weights_sha256"] for run, record in unbroken("whole").items()}
    os.remove("config/studies/whole.yaml")
    return digests


def digests():
    results = Results(plan_of())
    assert results.complete
    return {run: record["weights_sha256"] for run, record in results.runs.items()}


def test_jobs_that_are_cancelled_or_out_of_time_carry_on(settings):
    expected = undisturbed(**settings, seeds=[0, 1])
    shutil.rmtree("data/prepared")
    study(**settings, seeds=[0, 1], resources={"train": {"minutes": 1, "mem_mb": 3000}})
    profile = Path("profiles/slurm/config.yaml")
    profile.write_text(profile.read_text().replace("USR1@120", "USR1@10"))
    controller = launch()
    try:
        wait_for(lambda: len(steps(0)) > 3)
        slurm("scancel", "--signal=USR1", steps(0)[0][0])
        wait_for(lambda: list(Path(".snakemake").rglob("*.pt")) and len(steps(0)) > 8)
        slurm("scancel", steps(0)[0][0])
        wait_for(lambda: steps(0)[-1][0] != steps(0)[0][0])
        put("open0", "")
        wait_for(lambda: steps(1) and steps(1)[-1][0] != steps(1)[0][0])
        put("open1", "")
        assert controller.wait(600) == 0
    finally:
        controller.kill()
    states = {id: state for id, state, _, _ in jobs()}
    assert [states[steps(seed)[0][0]] for seed in (0, 1)] == ["CANCELLED", "TIMEOUT"]
    assert "TIMEOUT" in Path("said").read_text()
    for seed in (0, 1):
        done = [int(step) for _, _, step in steps(seed)]
        assert done == sorted(set(done)), "a step was taken twice: SIGTERM saved no checkpoint"
        assert {gpu for _, gpu, _ in steps(seed)} <= {"0", "1"}
    asked = {(rule, gpu) for _, _, rule, gpu in jobs()}
    assert asked == {("prepare", False), ("train", True), ("evaluate", False)}
    assert digests() == expected


def test_an_edit_spares_queued_jobs_and_a_new_controller_submits_no_duplicates(settings):
    expected = undisturbed(**settings, seeds=[0, 1, 2, 3])
    study(**settings, seeds=[0, 1, 2])
    controller = launch()
    try:
        wait_for(lambda: sum(bool(steps(seed)) for seed in range(3)) == 2)
        assert Counter(state for _, state, rule, _ in jobs() if rule == "train")["PENDING"] == 1
        put("config/studies/mine.yaml", "methods: [half written")
        running = next(seed for seed in range(3) if steps(seed))
        put(f"open{running}", "")
        wait_for(lambda: all(steps(seed) for seed in range(3)))  # the queued job has started
        wait_for(lambda: len(stamps("accuracy-*.json")) == 1)
        controller.kill()
        controller.wait()

        study(**settings, seeds=[0, 1, 2, 3])
        controller = launch()
        wait_for(lambda: any(state == "PENDING" for _, state, _, _ in jobs()))
        for seed in range(4):
            put(f"open{seed}", "")
        assert controller.wait(600) == 0
    finally:
        controller.kill()
    assert "Their runs are left to them" in Path("said").read_text()
    assert Counter(rule for _, _, rule, _ in jobs()) == {"train": 4, "evaluate": 4}
    assert [len(steps(seed)) for seed in range(4)] == [600] * 4
    assert digests() == expected
    report = json.loads(Path("results/mine/.report.json").read_text())
    assert report["stamp"] == Results(plan_of()).stamp


def test_a_pack_outlives_a_killed_run_and_a_failed_run_is_submitted_once(settings):
    put(
        "methods/greedy.py",
        "import os\nfrom epidg.methods import Method\n"
        "class Greedy(Method):\n    def step(self, step):\n        os.kill(os.getpid(), 9)\n",
    )
    put("open0", "")
    study(targets="west", methods=["agg", "greedy", "epi_r"])
    study("wild", targets="west", train={"steps": 30, "lr": 1e20})
    profile = Path("profiles/slurm/config.yaml")
    put(profile, profile.read_text() + "set-resources: {train: {mem_mb: 1234}}\n")
    controller = launch()
    try:
        assert controller.wait(600) == 1
    finally:
        controller.kill()
    assert [evaluation.spec.label for evaluation, _ in Results(plan_of()).scored] == [
        "agg",
        "epi_r",
    ]
    trainings = [id for id, _, rule, _ in jobs() if rule == "train"]
    memory = slurm("squeue", "--noheader", "--states=all", "--format=%m", "-j", ",".join(trainings))
    assert memory.split() == ["1234M", "1234M"]


def test_a_refused_job_is_submitted_once_and_slurms_reason_is_told(settings, monkeypatch):
    study(targets="west")
    snakemake("prepared", "--config", "studies=mine")
    counting = put("bin/sbatch", f'#!/bin/sh\necho >> calls\nexec {shutil.which("sbatch")} "$@"\n')
    counting.chmod(0o755)
    monkeypatch.setenv("PATH", str(counting.parent.resolve()), prepend=os.pathsep)
    profile = Path("profiles/slurm/config.yaml")
    put(profile, profile.read_text() + "set-resources: {train: {slurm_partition: nowhere}}\n")
    controller = launch()
    try:
        assert controller.wait(600) == 1
    finally:
        controller.kill()
    said = Path("said").read_text()
    assert "refused the job" in said and "invalid partition" in said
    assert Path("calls").read_text() == "\n" and "too little memory" not in said
