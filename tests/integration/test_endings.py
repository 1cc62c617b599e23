"""A launch ends, and says how, whatever a method, a disk or a host does."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from helpers import alter, feature_files, plan_of, put, run_here, snakemake, stamps, study, wait_for

from epidg.records.records import Records
from epidg.report.results import Results
from epidg.workflow import child_launch

METHOD = """\
import multiprocessing, os, signal, sys, threading, time
from epidg.methods import Method
from epidg.methods.agg import AGG

def note(name, pid):
    print(pid, file=open(name, "a"))

def controller():
    return int(open(".snakemake/epidg/controller.holder").read().split()[1])

class {name}(AGG):
    def step(self, step):
        if not os.path.exists("{name} began"):
            note("{name} began", os.getpid())
            {action}
        return super().step(step)
"""


def method(name, *first_step):
    """Write a method that runs these lines before its first step."""
    action = "\n            ".join(first_step)
    put(f"methods/{name.lower()}.py", METHOD.format(name=name, action=action))


def before_the_rules(code):
    put("Snakefile", code + "\n" + Path("Snakefile").read_text())


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGINT", 130), ("SIGKILL", -9)])
def test_a_method_that_hangs_ends_with_the_launch_and_so_does_its_child(project, name, status):
    feature_files()
    method(
        "Hangs",
        'note("Hangs began", os.fork() or time.sleep(600))',
        # In this loop, Python runs no signal handler and no other thread.
        f'os.system(f"(sleep 0.2; kill -s {name[3:]} {{controller()}}) &"); sum(range(10**15))',
    )
    study(targets="west", methods=["hangs"])
    before_the_rules(
        "from epidg.workflow.process import executor\n"
        "executor.SIGTERM_SECONDS = executor.CTRL_C_SECONDS = 0"
    )
    said = snakemake(status=status)
    job, child = Path("Hangs began").read_text().split()
    wait_for(lambda: not is_alive(job) and not is_alive(child))
    assert ("Stopped. The same command carries on." in said) == (status == 130)
    assert "was killed" not in said and not stamps("*.failed.json")


# The rule's signal then comes before Snakemake's pool has listed the thread that runs the rule.
SLOW_START = """
import threading, time
def start_slowly(thread, start=threading.Thread.start):
    start(thread)
    time.sleep(0.5 if thread.name.startswith("ThreadPoolExecutor") else 0)
threading.Thread.start = start_slowly
"""


@pytest.mark.parametrize("delay", ["", SLOW_START], ids=["running", "starting"])
def test_sigterm_ends_a_rule_of_the_users_that_never_would(project, delay):
    feature_files()
    study(targets="west")
    run_here()
    before_the_rules(
        "import os\nfrom epidg.workflow import interrupts\ninterrupts.LAST_SECONDS = 1" + delay
    )
    rule = """
rule endless:
    input: f"results/mine/records/{launch.runs('mine')[0]}/run.json"
    shell: f"echo $$ > pid; kill {os.getpid()}; exec sleep 600"
"""
    put("Snakefile", Path("Snakefile").read_text() + rule)
    assert "was killed" in snakemake("endless", status=130)
    wait_for(lambda: not is_alive(Path("pid").read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_command_that_has_started_a_launch_stops_it_too(tmp_path, number):
    waiting = "from signal import *\nsignal(SIGINT, SIG_DFL)\nprint(flush=True)\npause()"
    put(tmp_path / "waiting.py", waiting)
    starting = child_launch.started("waiting", cwd=tmp_path, stdout=subprocess.PIPE)
    with pytest.raises((KeyboardInterrupt, SystemExit)), starting as launch:
        launch.stdout.readline()
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        signal.raise_signal(number)
    assert launch.returncode == -number


def test_methods_that_exit_or_leave_things_running_under_a_long_tmpdir(project, tmp_path):
    feature_files()
    method("Exits", "sys.exit(0)")
    method("Quits", "os._exit(3)")
    method(
        "Litters",
        'note("child", os.fork() or time.sleep(600))',
        'note("daemon", os.fork() or os.setsid() or time.sleep(600))',
        "threading.Thread(target=time.sleep, args=[600]).start()",
    )
    study(targets="west", methods=["exits", "quits", "litters"])
    (long := tmp_path / (90 * "t")).mkdir()
    try:
        said = snakemake(status=1, env=os.environ | {"TMPDIR": str(long)})  # its own fork server
    finally:
        os.kill(int(Path("daemon").read_text()), signal.SIGKILL)
    assert "called `sys.exit`" in said and "methods/exits.py:15" in said
    assert "with the exit status 3" in said and "memory" not in said
    assert [evaluation.spec.label for evaluation, _ in Results(plan_of()).scored] == ["litters"]
    assert not is_alive(Path("child").read_text())


def test_a_launch_that_waits_for_a_lock_says_who_holds_it(project):
    feature_files()
    study(targets="west")
    alter("from epidg.core import locks\nlocks.QUIET_SECONDS = 0\ntrain = real")
    plan, is_locked = plan_of(), threading.Event()
    [run] = plan.runs.values()

    def hold():
        with Records(plan).locked(run):
            is_locked.set()
            reports = Path(".snakemake/epidg/launches")
            wait_for(
                lambda: any("Waiting" in f.read_text() for f in reports.glob("*/progress/[!.]*"))
            )

    threading.Thread(target=hold, daemon=True).start()
    is_locked.wait()
    said = snakemake(f"results/mine/records/{run.id}/run.json")
    assert f"Waiting for process {os.getpid()} on " in said and f"is training {run.id}" in said


def test_a_job_whose_gpu_is_unusable_fails_and_never_trains_on_the_cpu(project, monkeypatch):
    feature_files()
    study(targets="west")
    put("config/config.yaml", "device: auto")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # so the job sees none, even if there is one
    before_the_rules(
        "from epidg.training import devices\n"
        "devices.choose, devices.visible_gpus = lambda _: 'cuda', lambda: ['99']"
    )
    [run] = plan_of().runs
    said = snakemake(f"results/mine/records/{run}/run.json", status=1)
    assert "was given a GPU on" in said and "but cannot use it" in said
    assert not stamps("run.json")


@pytest.mark.parametrize(
    ("error", "words", "after"),
    [("EROFS", "is read-only", "Snakefile"), ("ENOSPC", "is full", "results/**/seed1*/run.json")],
)
def test_a_disk_that_takes_nothing_more_gets_one_sentence(project, error, words, after):
    """Every write of Snakemake's own process fails, from the start or once a run has finished."""
    feature_files()
    study(targets="west")
    run_here()
    before = stamps("run.json") | stamps("accuracy-*") | stamps("*.safetensors")
    study(targets="west", seeds=[0, 1])
    refusing = f"""
import errno, os, sys
from glob import glob as matching
def refuse(event, arguments):
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if opens or (event == "os.mkdir" and not os.path.isdir(arguments[0])):
        if not isinstance(arguments[0], int) and matching("{after}", recursive=True):
            raise OSError(errno.{error}, os.strerror(errno.{error}), arguments[0])
sys.addaudithook(refuse)
"""
    put("Snakefile", Path("Snakefile").read_text() + refusing)
    said = snakemake(status=1)
    assert said.count("Error") == 1 and f"Error: The disk {words}" in said
    assert before.items() <= stamps("*").items()


def test_a_failed_download_is_an_error_but_keeps_no_other_study_waiting(project):
    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            put("asked", "")
            wait_for(lambda: stamps("accuracy-*.json"))
            self.send_error(404)

    feature_files()
    study(targets="west")
    study("fetched", dataset="office_caltech")
    study("by_hand", dataset="ixmas")
    alter(
        "def train(*arguments, **task):\n"
        "    while not os.path.exists('asked'):\n        time.sleep(0.1)\n"
        "    real(*arguments, **task)",
        # With a GPU or a cluster, the bare command downloads what it lacks.
        controller="from epidg.workflow.request import Request\nRequest.accelerated = True\n",
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        source = {"url": f"http://127.0.0.1:{server.server_port}/amazon.mat"}
        entries = {
            "office_caltech": {"files": [{"sources": [source]}]},
            "ixmas": {"files": [{"found_by": ["cam0.mat"]}]},
        }
        put("config/datasets.yaml", json.dumps(entries))
        said = snakemake(status=1)  # on one core
        server.shutdown()
    errors, left_out = said.split("Left out (")
    assert "Error: fetched: download failed" in errors and "HTTP 404" in errors
    assert "by_hand" in left_out and "by_hand" not in errors and "fetched" not in left_out
    assert Path("results/mine/table.md").exists()


def test_a_launch_does_not_read_the_data_of_a_study_that_it_does_not_run(project):
    feature_files()
    study(targets="west")
    run_here()
    put("data/other/north.npz", "Reading this would fail, or else take its size in memory.")
    study("other", dataset={"path": "data/other"})
    before_the_rules("""
import sys
def watch(event, arguments):
    assert not (event == "open" and "data/other" in str(arguments[0]))
sys.addaudithook(watch)
""")
    said = snakemake("results/mine/table.md", "results/index.html", "--max-jobs-per-timespan=1/1s")
    assert "It has not been run yet" in Path("results/index.html").read_text()
    assert "rate limit" not in said
