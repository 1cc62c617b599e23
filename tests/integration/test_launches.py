"""Launches that are killed, started twice, or given several GPUs."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import (
    alter,
    command,
    feature_files,
    plan_of,
    put,
    snakemake,
    stamps,
    study,
    unbroken,
    wait_for,
)

from epidg.report.results import Results

# No GPU is used: the jobs, which see none, note the one they were given and train on the CPU.
TWO_GPUS = """
import torch
torch.cuda.device_count, torch.cuda.is_available = lambda: 2, lambda: True
torch.cuda.get_arch_list = list
"""
GPU_IS_THE_CPU = """
import torch
from epidg.workflow.process import worker
worker.allotted_device = lambda kind: torch.device("cpu")
"""
HOLD = """
def train(plan, runtime, **task):
    def hold(what, done, total):
        runtime.progress(what, done, total)
        if done == 20:
            runtime.progress.save()
            open("held", "w").close()
            time.sleep(600)
    real(plan, replace(runtime, progress=hold, config=Config(checkpoint_minutes=0)), **task)
"""


def start_and_hold():
    """A launch whose run stops at step 20, just after a checkpoint."""
    alter(HOLD)
    arguments = [sys.executable, "-m", "snakemake", "--cores", "1"]
    return subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    )


def test_a_launch_ends_by_saying_that_its_data_was_edited_meanwhile(project):
    feature_files()
    study(targets="west")
    edited = min(Path("data/mine").glob("west*"))
    alter(
        "def train(*arguments, **task):\n    real(*arguments, **task)\n"
        f"    os.rename('{edited}', '{edited.with_stem('other')}')"
    )
    assert "The table of mine is out of date" in snakemake()

    # A failure to score again leaves the score as it was.
    edited.with_stem("other").rename(edited)
    put(min(stamps("*.safetensors")), "cut")
    said = snakemake("--forcerun", "evaluate", status=1)
    assert "is damaged" in said and "out of date" not in said
    assert stamps("accuracy-*.json") and not stamps("*.failed.json")


def test_ctrl_c_fails_no_run_and_leaves_no_child(project):
    feature_files()
    study(targets="west")
    with start_and_hold() as launch:
        try:
            wait_for(Path("held").exists)
            children = psutil.Process(launch.pid).children(recursive=True)
        finally:
            launch.send_signal(signal.SIGINT)  # to the controller alone, which is the harder case
        said = launch.communicate(timeout=120)[1]
    assert launch.returncode == 130
    assert "The same command carries on" in said
    assert children and not any(child.is_running() for child in children)
    assert not stamps("*.failed.json")


def test_signals_save_a_checkpoint_and_a_retry_carries_on_or_gives_up(project):
    feature_files()
    study(targets="west", methods=["epi_fcr", "agg"])
    whole = unbroken()
    # Epi-FCR is warned and killed, then pre-empted, then left alone. AGG is always killed.
    alter(
        """
import signal
def train(plan, runtime, **task):
    run = plan.runs[task["run_id"]]
    def send(what, done, total):
        print(run.spec.method, done, file=open("steps", "a"))
        killed = f"killed {run.spec.method}"
        if run.spec.method == "agg" or (done == 12 and not os.path.exists(killed)):
            open(killed, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        if done in (9, 19):
            os.kill(os.getpid(), signal.SIGUSR1 if done == 9 else signal.SIGTERM)
    real(plan, replace(runtime, progress=send), **task)
""",
    )
    said = snakemake("results/mine/table.md", "--retries", "20", status=1)
    steps = Path("steps").read_text().splitlines()
    ours = [int(line.split()[1]) for line in steps if line.startswith("epi")]
    assert ours == [*range(1, 13), *range(11, 20), *range(21, 31)]
    assert 3 <= steps.count("agg 1") <= 4
    assert "It got no further in 3 attempts" in said
    [(run, record)] = Results(plan_of()).runs.items()
    assert record["weights_sha256"] == whole[run]["weights_sha256"]


def test_each_job_has_a_fresh_process_and_a_breakpoint_says_where_it_works(project):
    feature_files()
    put(
        "methods/paused.py",
        "from epidg.methods import Method\n"
        "class Paused(Method):\n    def step(self, step):\n        breakpoint()\n",
    )
    study(targets="west", methods=["agg", "paused"], runs_per_job=1)
    alter(
        """
import sys, torch
def train(*arguments, **task):
    assert "torch._dynamo" in sys.modules and not torch.cuda.is_initialized()
    print(os.getpid(), os.getppid(), file=open("started", "a"))
    real(*arguments, **task)
"""
    )
    said = snakemake("--retries", "2", status=1, env=os.environ)  # with its own fork server
    assert "methods/paused.py:4: breakpoint() has no terminal" in said and "epidg train" in said
    first, server, second, again = map(int, Path("started").read_text().split())
    assert first != second and server == again
    assert not any(map(psutil.pid_exists, [first, second, server]))
    logs = [Path(f"logs/mine/{run}.log").read_text() for run in plan_of().runs]
    assert "is done" in logs[0] and "has no terminal" in logs[1]  # a retry would have emptied it


def test_a_second_start_is_refused_and_a_killed_one_carries_on(project):
    feature_files()
    study(targets="west", methods=["epi_fcr"])
    [whole] = unbroken().values()
    snakefile = Path("Snakefile").read_text()
    with start_and_hold() as first:
        try:
            wait_for(Path("held").exists)
            refusal = snakemake(status=1).splitlines()[-1]
            assert refusal.startswith("Error: This project is already running")
            assert f"process {first.pid} on" in refusal
            status = json.loads(command("epidg", "status", "--json"))
            assert first.poll() is None
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    assert (status["studies"][0]["state"], status["studies"][0]["runs"]["running"]) == (
        "running",
        1,
    )
    assert status["launch"]["jobs"] == ["mine: training epi_fcr 67%"]
    assert status["launch"]["seconds_left"] is not None
    assert len(list(Path(".snakemake").rglob("*.pt"))) == 1

    put("Snakefile", snakefile)
    snakemake()
    [record] = stamps("run.json")
    assert json.loads(record.read_text())["weights_sha256"] == whole["weights_sha256"]


@pytest.mark.parametrize("most_jobs", [250, 0], ids=["a job each", "in packs"])
def test_a_run_that_is_always_killed_fails_alone(project, most_jobs):
    """Scenario H."""
    feature_files()
    put(
        "methods/greedy.py",
        "import os\nfrom epidg.methods import Method\n"
        "class Greedy(Method):\n    def step(self, step):\n        os.kill(os.getpid(), 9)\n",
    )
    study(targets="west", methods=["agg", "greedy", "epi_r"])
    fewer = f"from epidg.workflow import packs\npacks.MAX_JOBS = {most_jobs}\n"
    put("Snakefile", fewer + Path("Snakefile").read_text())
    assert "killed or crashed" in snakemake(status=1)
    results = Results(plan_of())
    assert [evaluation.spec.label for evaluation, _ in results.scored] == ["agg", "epi_r"]
    assert [run.split("/")[0] for run in results.failures] == ["greedy"]
    assert Path("logs/mine/packs").exists() == (most_jobs == 0)


def test_gpus_are_dealt_one_to_a_job_and_a_dead_job_is_a_gap(project, monkeypatch):
    feature_files()
    study(runs_per_job=1)
    put("config/config.yaml", "device: auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    alter(
        GPU_IS_THE_CPU
        + """
def train(plan, runtime, **task):
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    os.mkdir(f"busy {gpu}")
    open(f"used {gpu}", "w").close()
    for _ in range(3000):
        if not (os.path.exists("used 4") and os.path.exists("used 7")):
            time.sleep(0.1)
    os.rmdir(f"busy {gpu}")
    if "north" not in plan.runs[task["run_id"]].sources:
        os.kill(os.getpid(), 9)
    real(plan, runtime, **task)
""",
        controller=TWO_GPUS,
    )
    said = command("snakemake", "--cores", "3", status=1)
    assert sorted(path.name for path in Path().glob("used *")) == ["used 4", "used 7"]
    assert "The job was killed or crashed" in said
    assert len(stamps("*.safetensors")) == 2
    assert "| north   | failed |" in Path("results/mine/table.md").read_text()
    assert "killed or crashed" in Path("results/index.html").read_text()


def test_small_jobs_run_side_by_side_on_the_one_gpu_that_they_are_allowed(project, monkeypatch):
    feature_files()
    # A module may start CUDA as it is imported, so its job must have been shown a GPU by then.
    seen = "import os\nopen('imported on ' + os.environ['CUDA_VISIBLE_DEVICES'], 'w').close()\n"
    put("methods/mine.py", seen + "from epidg.methods.agg import AGG\nclass Mine(AGG): pass")
    study(targets=["north", "south"], methods=["mine"])
    put("config/config.yaml", "jobs_per_gpu: 2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    alter(
        GPU_IS_THE_CPU
        + """
import glob
def train(plan, runtime, **task):
    open(f"on {os.environ['CUDA_VISIBLE_DEVICES']} {os.getpid()}", "w").close()
    deadline = time.monotonic() + 200
    while len(glob.glob("on *")) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    real(plan, runtime, **task)
""",
        controller=TWO_GPUS,
    )
    command("snakemake", "results/mine/table.md", "--cores", "2", "--resources", "gpu=1")
    assert [path.name.split()[1] for path in Path().glob("on *")] == ["4", "4"]
    assert Path("imported on 4").exists()
    assert len(stamps("*.safetensors")) == 2
