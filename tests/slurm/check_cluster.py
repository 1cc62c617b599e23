"""Studies on the real Slurm that start.sh sets up: pytest tests/slurm/check_cluster.py

The file's name keeps it out of the default tests. It needs the `slurm` extra, and root. Run it on
both kinds of cluster: without accounting, only the test of sixty jobs is skipped.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, namedtuple
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import alter, feature_files, plan_of, put, snakemake, stamps, study, unbroken

from epidg.report.results import Results

STATE = Path("/var/tmp/epidg-slurm")
PROFILE = Path("profiles/slurm/config.yaml")
HAS_ACCOUNTING = Path("/etc/slurm/slurmdbd.conf").exists()
STEPS = 1000

# Training crawls while its gate is shut, so the test decides what happens when.
GATED = """
train_and_record = stages.train_and_record
def counted(plan, runtime, run):
    train_and_record(plan, runtime, run)
    print(run.id, file=open("trained", "a"))
stages.train_and_record = counted

def train(plan, runtime, **task):
    seed = plan.runs[task["run_id"]].seed
    def wait(what, done, total):
        runtime.progress(what, done, total)
        print(os.environ["SLURM_JOB_ID"], done, file=open(f"steps{seed}", "a"))
        time.sleep(0 if os.path.exists("open") or os.path.exists(f"open{seed}") else 1)
    real(plan, replace(runtime, progress=wait), **task)
"""
Job = namedtuple("Job", "id state rule partition node gpus memory")


def slurm(*arguments):
    return subprocess.check_output(arguments, text=True)


def jobs(state=None):
    """Return this project's jobs."""
    fields = "JobID State Comment Partition NodeList tres-per-job tres-per-node MinMemory WorkDir"
    lines = slurm("squeue", "-h", "--states=all", "--Format=" + ":|,".join(fields.split()) + ":")
    ours = []
    for line in lines.splitlines():
        id, now, comment, partition, node, gpus, gres, memory, folder = line.strip().split("|")
        if Path(folder) == Path.cwd() and comment.startswith("rule_") and state in (None, now):
            asked = " ".join(word for word in (gpus, gres) if "gpu" in word)
            ours.append(Job(id, now, comment.split("_")[1], partition, node, asked, memory))
    return ours


def steps(seed="*"):
    """Return the job's id and the step's number, for each step that was taken."""
    return [line.split() for file in Path().glob(f"steps{seed}") for line in file.open()]


def said():
    return Path("said").read_text()


def wait_for(condition):
    deadline = time.monotonic() + 900
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return value


def training_on(*nodes):
    """Wait until a job on one of these nodes takes a step, and return it."""
    before = Counter(id for id, _ in steps())

    def stepping():
        moved = Counter(id for id, _ in steps()) - before
        return [job for job in jobs("RUNNING") if job.node in nodes and job.id in moved]

    return wait_for(stepping)[0]


def state_of(job):
    return next(now.state for now in jobs() if now.id == job.id)


def fill_in(**keys):
    """Fill in the lines that the stock profile has as comments, as a user does."""
    lines = PROFILE.read_text().splitlines()
    for key, value in keys.items():
        [number] = [n for n, line in enumerate(lines) if line.lstrip(" #").startswith(f"{key}:")]
        lines[number] = f"  {key}: {value}"
    PROFILE.write_text("\n".join(lines) + "\n")


@pytest.fixture
def launch(project):
    """Return a function that starts a controller. Nothing of it outlives the test."""
    feature_files()
    fill_in(**({"slurm_account": "lab"} if HAS_ACCOUNTING else {}))
    # This alone differs from the stock profile: it asks Slurm more often than every 40 seconds.
    put(PROFILE, PROFILE.read_text() + "slurm-init-seconds-before-status-checks: 2\n")
    put("said", "")
    controllers = []

    def start():
        with open("said", "a") as output:
            command = [sys.executable, "-m", "snakemake", "--profile", PROFILE.parent]
            controllers.append(subprocess.Popen(command, stdout=output, stderr=output))
        return controllers[-1]

    yield start
    for controller in controllers:
        controller.kill()
        controller.wait()
    print(said(), *jobs(), sep="\n")
    if left := jobs("PENDING") + jobs("RUNNING"):
        slurm("scancel", *(job.id for job in left))


def gated_study(**changes):
    train = {"steps": STEPS, "batch_per_domain": 8, "lr": 0.01}
    study(**{"targets": "west", "train": train, "runs_per_job": 1} | changes)


def digests(runs=None):
    if runs is None:
        results = Results(plan_of())
        assert results.complete
        runs = results.runs
    return {run: record["weights_sha256"] for run, record in runs.items()}


def tables():
    return [Path(f"results/mine/table.{kind}").read_text() for kind in ("csv", "tex", "md")]


def pre_empt(job):
    account = ["--account=root", "--partition=urgent", f"--nodelist={job.node}", "--exclusive"]
    slurm("sbatch", *account, "--output=/dev/null", "--wrap=true")


def daemon(name):
    return psutil.Process(int((STATE / f"{name}.pid").read_text()))


def crash_node_of(job):
    """Kill the node's daemon and the job's processes at once, as a power cut does."""
    listed = slurm("ps", "-C", "slurmstepd", "-o", "pid=,args=").splitlines()
    parents = [psutil.Process(int(line.split()[0])) for line in listed if f"[{job.id}." in line]
    children = [child for parent in parents for child in parent.children(recursive=True)]
    for process in [daemon(job.node), *parents, *children]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    slurm("scontrol", "update", f"NodeName={job.node}", "State=DOWN", "Reason=power cut")


@pytest.mark.skipif(not HAS_ACCOUNTING, reason="only accounting can limit the submitted jobs")
def test_sixty_jobs_outlast_all_that_a_cluster_does_to_them(launch):
    gated_study(targets=["north", "south", "west"], seeds=list(range(10)))
    snakemake()
    expected = digests(), tables()
    shutil.rmtree("results")
    shutil.rmtree("data/prepared")
    fill_in(slurm_partition="cpu,scavenger")
    alter(GATED)

    controller = launch()
    wait_for(lambda: "AssocMaxSubmitJobLimit" in said())

    cancelled = training_on("n1")
    slurm("scancel", cancelled.id)
    wait_for(lambda: f"job {cancelled.id} ended as CANCELLED" in said())

    requeued = training_on("n2")
    pre_empt(requeued)
    wait_for(lambda: state_of(requeued) == "PENDING")

    pre_empted = training_on("n3")
    pre_empt(pre_empted)
    wait_for(lambda: f"job {pre_empted.id} ended as PREEMPTED" in said())

    late = training_on("n1")
    slurm("scontrol", "update", f"JobId={late.id}", "TimeLimit=1")
    wait_for(lambda: f"job {late.id} ended as TIMEOUT" in said())

    lost = training_on("n2")
    try:
        crash_node_of(lost)
        wait_for(lambda: state_of(lost) == "PENDING")
        put("open", "")
        wait_for(lambda: len(stamps("run.json")) >= 2)
    finally:
        slurm("slurmd", "-N", lost.node)
        slurm("scontrol", "update", f"NodeName={lost.node}", "State=RESUME")

    wait_for(lambda: len(stamps("run.json")) >= 8)
    try:
        daemon("slurmctld").terminate()
        wait_for(lambda: "Slurm does not answer" in said())
    finally:
        slurm("slurmctld")

    wait_for(lambda: len(stamps("run.json")) >= 16)
    os.remove("open")
    training_on("n1", "n2", "n3")
    assert controller.poll() is None
    controller.kill()
    controller.wait()
    controller = launch()
    wait_for(lambda: "Their runs are left to them" in said())
    put("open", "")

    assert controller.wait(3600) == 0
    assert Counter(Path("trained").read_text().split()) == dict.fromkeys(plan_of().runs, 1)
    assert (digests(), tables()) == expected
    completed = jobs("COMPLETED")
    assert len(completed) >= 60 and {requeued.id, lost.id} <= {job.id for job in completed}
    assert not jobs("PENDING") and not jobs("RUNNING") and "Traceback" not in said()
    history = slurm("sacct", "-nPXD", "-o", "State", "-j", f"{requeued.id},{lost.id}").split()
    assert "NODE_FAIL" in history and {"PREEMPTED", "REQUEUED"} & set(history)


def test_jobs_that_are_cancelled_or_out_of_time_carry_on_from_their_last_step(launch):
    gated_study(seeds=[0, 1], resources={"train": {"minutes": 2}})
    expected = digests(unbroken())
    alter(GATED)
    controller = launch()
    wait_for(lambda: len(steps(0)) > 3)
    slurm("scancel", "--signal=USR1", steps(0)[0][0])
    wait_for(lambda: list(Path(".snakemake").rglob("*.pt")) and len(steps(0)) > 8)
    slurm("scancel", steps(0)[0][0])
    wait_for(lambda: steps(0)[-1][0] != steps(0)[0][0])
    put("open0", "")
    wait_for(lambda: steps(1) and steps(1)[-1][0] != steps(1)[0][0])
    put("open1", "")
    assert controller.wait(900) == 0
    states = {job.id: job.state for job in jobs()}
    assert [states[steps(seed)[0][0]] for seed in (0, 1)] == ["CANCELLED", "TIMEOUT"]
    assert "TIMEOUT" in said()
    for seed in (0, 1):
        done = [int(step) for _, step in steps(seed)]
        assert done == sorted(set(done)), "a step was taken twice: SIGTERM saved no checkpoint"
    assert digests() == expected


def test_an_edit_spares_queued_jobs_and_a_new_controller_submits_no_duplicates(launch):
    gated_study(seeds=[0, 1, 2, 3])
    expected = digests(unbroken())
    gated_study(seeds=[0, 1, 2])
    alter(GATED)
    controller = launch()
    wait_for(lambda: sum(bool(steps(seed)) for seed in range(3)) == 2)
    assert [job.rule for job in jobs("PENDING")] == ["train"]
    put("config/studies/mine.yaml", "methods: [half written")
    running = next(seed for seed in range(3) if steps(seed))
    put(f"open{running}", "")
    wait_for(lambda: all(steps(seed) for seed in range(3)))  # the queued job has started
    wait_for(lambda: [job.rule for job in jobs("PENDING")] == ["evaluate"])
    controller.kill()
    controller.wait()

    gated_study(seeds=[0, 1, 2, 3])
    controller = launch()
    wait_for(lambda: len(jobs("PENDING")) == 2)
    put("open", "")
    assert controller.wait(900) == 0
    assert "Their runs are left to them" in said()
    assert Counter(job.rule for job in jobs()) == {"train": 4, "evaluate": 4}
    assert [len(steps(seed)) for seed in range(4)] == [STEPS] * 4
    assert digests() == expected
    report = json.loads(Path("results/mine/.report.json").read_text())
    assert report["stamp"] == Results(plan_of()).stamp


def test_sigterm_ends_the_launch_and_cancels_its_jobs(launch):
    gated_study(seeds=[0, 1, 2])
    unbroken()  # which prepares the data
    put(PROFILE, PROFILE.read_text().replace("status-checks: 2", "status-checks: 600"))
    alter(GATED)
    controller = launch()
    wait_for(steps)
    controller.send_signal(signal.SIGTERM)
    assert controller.wait(60) == 130
    assert said().endswith("Stopped. The same command carries on.\n") and "killed" not in said()
    wait_for(lambda: len(jobs("CANCELLED")) == 3)
    assert list(Path(".snakemake").rglob("*.pt")) and not stamps("*.failed.json")


def test_a_pack_outlives_a_killed_run_and_a_failed_run_is_submitted_once(launch):
    put(
        "methods/greedy.py",
        "import os\nfrom epidg.methods import Method\n"
        "class Greedy(Method):\n    def step(self, step):\n        os.kill(os.getpid(), 9)\n",
    )
    study(targets="west", methods=["agg", "greedy", "epi_r"])
    study("wild", targets="west", train={"steps": 30, "lr": 1e20})
    snakemake("prepared")
    put(PROFILE, PROFILE.read_text() + "set-resources: {train: {mem_mb: 1234}}\n")
    assert launch().wait(900) == 1
    assert [e.spec.label for e, _ in Results(plan_of()).scored] == ["agg", "epi_r"]
    assert [job.memory for job in jobs() if job.rule == "train"] == ["1234M", "1234M"]


@pytest.mark.parametrize("gpus", ["gpu_model: a100", "gres: gpu:a100:1"])
def test_only_a_job_that_asks_for_a_gpu_gets_one_and_it_fails_if_that_is_unusable(launch, gpus):
    """The cluster's GPUs are dummies, so no job can use them."""
    study(targets="west", methods=["agg", "logistic"], runs_per_job=1)
    snakemake("prepared")
    put("config/config.yaml", "device: auto")
    fill_in(slurm_partition="cpu", gpu_partition="gpu")
    put(PROFILE, PROFILE.read_text().replace("# gpu_model: a100", gpus))
    assert launch().wait(900) == 1
    assert sorted((job.rule, job.partition, job.gpus, job.state) for job in jobs()) == [
        ("evaluate", "cpu", "", "COMPLETED"),
        ("train", "cpu", "", "COMPLETED"),
        ("train", "gpu", "gres:gpu:a100:1", "FAILED"),
    ]
    assert "was given a GPU on" in said() and "but cannot use it" in said()
    assert [e.spec.label for e, _ in Results(plan_of()).scored] == ["logistic"]


def wrap_sbatch(monkeypatch, line):
    script = put("bin/sbatch", f'#!/bin/bash\n{line}\nexec {shutil.which("sbatch")} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent.resolve()), prepend=os.pathsep)


@pytest.mark.parametrize(
    ("partition", "reason"), [("nowhere", "invalid partition"), ("short", "PartitionTimeLimit")]
)
def test_a_job_that_can_never_run_is_submitted_once(launch, monkeypatch, partition, reason):
    study(targets="west")
    snakemake("prepared")
    wrap_sbatch(monkeypatch, "echo >> calls")
    fill_in(slurm_partition=partition)
    assert launch().wait(900) == 1
    assert "refused the job" in said() and reason in said() and not jobs("PENDING")
    assert Path("calls").read_text() == "\n" and "too little memory" not in said()


def test_a_job_that_finds_no_python_is_given_up_after_three_attempts(launch, monkeypatch):
    study(targets="west")
    snakemake("prepared")
    wrap_sbatch(monkeypatch, f'python="{sys.executable}"; set -- "${{@//$python/no-python}}"')
    assert launch().wait(900) == 1
    assert len(jobs("FAILED")) == 3
    assert "never began its work" in said() and "no-python: not found" in said()


def doctor():
    command = [sys.executable, "-m", "epidg", "doctor", "--profile", PROFILE.parent]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    put("said", done.stdout + done.stderr)
    return done.returncode


def test_doctor_submits_a_job_for_each_kind_of_resource(launch):
    study()
    fill_in(slurm_partition="cpu", gpu_partition="gpu", gpu_model="a100")
    assert doctor() == 0 and "  CPU job it ran on" in said() and "GPU job" not in said()
    put("config/config.yaml", "device: auto")
    assert doctor() == 1 and "  CPU job it ran on" in said()
    assert "! GPU job" in said() and "but cannot use it" in said()
    assert sorted(job.partition for job in jobs("COMPLETED")) == ["cpu", "cpu", "gpu"]

    fill_in(gpu_partition="nowhere")
    assert doctor() == 1 and "! GPU job The cluster refused the job" in said()
