"""The faults of Snakemake's Slurm plugin, and our way round each. No Slurm is needed.

Each test tries the plugin's executor and ours. If it fails after an upgrade because the plugin now
behaves, delete the method of workflow/cluster/slurm_plugin.py that its message names.
"""

import asyncio
import logging
import os
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from helpers import put, wait_for

plugin = pytest.importorskip("snakemake_executor_plugin_slurm", reason="needs the extra `slurm`")

from snakemake.iocontainers import ResourceList  # noqa: E402
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo  # noqa: E402

from epidg.workflow.cluster import slurm, slurm_plugin  # noqa: E402

DOWN = "echo 'Unable to contact slurm controller' >&2; exit 1"


def commands(**scripts):
    for name, script in scripts.items():
        put(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.fixture(autouse=True)
def mock_slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    Path(".snakemake").mkdir()
    commands(sinfo="echo 'cpu*'", scontrol="", sacct="", squeue="", sacctmgr="echo lab")
    commands(sbatch='echo "$@" >>submitted; echo 7', scancel='echo "$@" >>cancelled')


def executor_of(kind):
    """Return an executor that follows no job until the test calls `check`."""
    workflow = MagicMock(workdir_init=".", main_snakefile="Snakefile")
    workflow.executor_settings = plugin.ExecutorSettings(requeue=True, status_attempts=1)
    settings = workflow.remote_execution_settings
    settings.jobscript, settings.jobname, settings.max_status_checks_per_second = None, "{jobid}", 9
    idle = {"_wait_thread": lambda _: None, "format_job_exec": lambda *_: "true"}
    executor = type("Idle", (kind,), idle)(workflow, logging.getLogger("plugin"))
    executor.next_seconds_between_status_checks = 40
    return executor


class Job(SimpleNamespace):
    name, jobid, threads, wildcards = "train", 1, 1, []
    rule = SimpleNamespace(name="train")
    resources = property(lambda self: self._resources)
    is_group = log_info = log_error = register = lambda *_, **__: False


def submit(kind, **resources):
    executor = executor_of(kind)
    resources = {"slurm_account": "lab", "runtime": 1, "mem_mb": 1} | resources
    executor.run_jobs([Job(_resources=ResourceList(fromdict=resources))])
    executor._job_submission_executor.shutdown()
    return executor


def check(executor, times=1):
    """Check the jobs as the executor's own thread does, and return what became of the one job."""

    async def still_active(jobs):
        return [job async for job in executor.check_active_jobs(jobs)]

    for _ in range(times):
        jobs, executor.active_jobs = executor.active_jobs, []
        active = asyncio.run(still_active(jobs))
        executor.active_jobs += active
    if executor.workflow.scheduler.error_callback.called:
        return "failed"
    return "active" if executor.active_jobs else "lost"


@pytest.mark.parametrize(
    ("in_queue", "in_accounting"),
    [
        ("7|CANCELLED|cpu|None", "7|CANCELLED by 1000"),
        ("7|PREEMPTED|cpu|None", "7|PREEMPTED"),
        ("7|NODE_FAIL|cpu|None", "7|NODE_FAIL"),
        ("7|PENDING|short|PartitionTimeLimit", "7|PENDING"),
        ("7|PENDING|cpu|launch failed requeued held", "7|PENDING"),
        ("", ""),
    ],
)
def test_a_job_that_will_never_finish(in_queue, in_accounting):
    commands(squeue=f"echo '{in_queue}'", sacct=f"echo '{in_accounting}'")
    assert check(submit(plugin.Executor)) == "active", "this case of check_active_jobs can go"
    assert check(submit(slurm_plugin.Executor)) == "failed"
    assert Path("cancelled").exists() == ("PENDING" in in_queue)


def test_a_slurm_that_does_not_answer(monkeypatch):
    commands(squeue=DOWN, sacct=DOWN)
    assert check(submit(plugin.Executor)) == "lost", "this case of check_active_jobs can go"
    assert check(ours := submit(slurm_plugin.Executor)) == "active"
    monkeypatch.setattr(slurm, "PATIENCE_HOURS", 0)
    assert check(ours) == "failed"


def test_a_refusal_that_passes(monkeypatch):
    commands(sbatch="[ -e room ] && echo 7 && exit; echo AssocMaxSubmitJobLimit >&2; exit 1")
    assert check(submit(plugin.Executor)) == "failed", "_report_job_error_threadsafe can go"
    patient, impatient = submit(slurm_plugin.Executor), submit(slurm_plugin.Executor)
    assert check(patient, times=3) != "failed" and not patient.active_jobs
    put("room", "")
    assert check(patient) == "active"
    monkeypatch.setattr(slurm, "PATIENCE_HOURS", 0)
    assert check(impatient) == "failed"


def test_the_profiles_gpus_and_a_job_that_wants_none():
    for kind in (plugin.Executor, slurm_plugin.Executor):
        submit(kind, gpu=0, gpu_model="a100")
        submit(kind, gpu=1, gres="gpu:a100:1")
    without, with_gres, our_without, our_with_gres = Path("submitted").read_text().splitlines()
    assert "--gpus=a100:0" in without and "--gpus" in with_gres, "most of run_jobs can go"
    assert "--gpus" not in our_without + our_with_gres and "--gres=gpu:a100:1" in our_with_gres


def test_an_account_while_accounting_is_down():
    commands(sacctmgr=DOWN, sshare=DOWN, squeue="echo '7|RUNNING|cpu|None'")
    assert check(submit(plugin.Executor)) == "failed", "get_account_arg can go"
    assert check(submit(slurm_plugin.Executor)) == "active"


def test_the_end_of_a_launch_between_two_checks():
    def wakes(kind):
        executor = executor_of(kind)
        executor.wait = False
        try:
            asyncio.run(asyncio.wait_for(executor.sleep(), 0.1))
        except TimeoutError:
            return False
        return True

    assert not wakes(plugin.Executor), "sleep can go"
    assert wakes(slurm_plugin.Executor)


def test_ctrl_c_in_the_middle_of_a_check():
    def cancels(kind):
        executor = executor_of(kind)

        def checking():  # during which its jobs are not in `active_jobs`
            wait_for(lambda: not executor.wait)
            executor.active_jobs.append(SubmittedJobInfo(Job(), "7"))

        executor.wait_thread = threading.Thread(target=checking)
        executor.wait_thread.start()
        executor.cancel()
        return Path("cancelled").exists()

    assert not cancels(plugin.Executor), "cancel can go"
    assert cancels(slurm_plugin.Executor)


def test_ctrl_c_while_slurm_is_down(capsys):
    commands(scancel=DOWN)
    with pytest.raises(plugin.WorkflowError):  # or else cancel_jobs can go
        submit(plugin.Executor).cancel()
    submit(slurm_plugin.Executor).cancel()
    assert "scancel 7" in capsys.readouterr().err
