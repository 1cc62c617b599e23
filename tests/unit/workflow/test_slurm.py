"""What Slurm's answers mean, on stand-ins for its commands. tests/slurm/ uses a real one."""

import pytest
from helpers import put

from epidg.checks import machine
from epidg.core.files import read_json, write_json
from epidg.stages.runtime import Runtime
from epidg.workflow.cluster import orphans, probe, slurm
from epidg.workflow.progress.launch_dir import LaunchDir, sole_controller


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Return a function that makes shell scripts, which are then the only commands."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def make(**scripts):
        for name, script in scripts.items():
            put(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)

    return make


def test_the_queue_comes_before_accounting_which_knows_the_jobs_that_it_forgot(commands):
    commands(
        squeue="printf '1|PENDING|cpu|BeginTime\n2|PREEMPTED|cpu|None\n9|RUNNING|cpu|None\n'",
        sacct="printf '3|CANCELLED by 1000\n4|RUNNING\n'",
    )
    states = slurm.states("launch", ["1", "2", "3", "4"])
    assert {job: (status.state, status.has_ended) for job, status in states.items()} == {
        "1": ("PENDING", False),
        "2": ("PREEMPTED", True),
        "3": ("CANCELLED", True),
    }
    commands(sacct="echo 'Slurm accounting storage is disabled' >&2; exit 1")
    assert list(slurm.states("launch", ["1", "3"])) == ["1"]
    commands(squeue="echo 'Unable to contact slurm controller' >&2; exit 1")
    with pytest.raises(slurm.NoAnswer, match="Unable to contact"):
        slurm.states("launch", ["1"])


@pytest.mark.parametrize(
    ("partitions", "reason", "never"),
    [
        ("short", "PartitionTimeLimit", True),
        ("cpu", "QOSMaxWallDurationPerJobLimit", True),
        ("short,long", "PartitionTimeLimit", False),
        ("cpu", "QOSMaxJobsPerUserLimit", False),
        ("cpu", "ReqNodeNotAvail, Reserved for maintenance", False),
    ],
)
def test_which_pending_jobs_can_never_start(partitions, reason, never):
    assert slurm.JobState("PENDING", partitions, reason).can_never_start == never


POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


@pytest.mark.parametrize(
    ("refusal", "passes"),
    [
        (f"AssocMaxSubmitJobLimit {POLICY}", True),
        (f"QOSMaxSubmitJobPerUserLimit {POLICY}", True),
        ("Unable to contact slurm controller (connect failure)", True),
        ("Socket timed out on send/recv operation", True),
        (f"QOSMaxWallDurationPerJobLimit {POLICY}", False),
        ("Invalid account or account/partition combination specified", False),
    ],
)
def test_which_refusals_pass(refusal, passes):
    assert slurm.will_pass(refusal) == passes


@pytest.mark.parametrize(
    ("asked", "submitted"),
    [
        ({"gpu": 0}, {"slurm_partition": "cpu", "gpu": 0}),
        ({}, {"slurm_partition": "cpu"}),
        ({"gpu": 0, "gres": "gpu:v100:1"}, {"slurm_partition": "cpu", "gpu": 0}),
        ({"gpu": 0, "gres": "ssd:1"}, {"slurm_partition": "cpu", "gpu": 0, "gres": "ssd:1"}),
        ({"gpu": 1}, {"slurm_partition": "gpu", "gpu": 1, "gpu_model": "a100"}),
        ({"gpu": 1, "gres": "gpu:v100:1"}, {"slurm_partition": "gpu", "gres": "gpu:v100:1"}),
        ({"gres": "gpu:1"}, {"slurm_partition": "gpu", "gres": "gpu:1"}),
    ],
)
def test_a_job_goes_to_the_gpu_partition_if_and_only_if_it_asks_for_a_gpu(asked, submitted):
    profile = {"slurm_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "a100"}
    assert slurm.resources_to_submit(profile | asked) == submitted


def test_the_wait_for_an_earlier_launchs_jobs_outlasts_a_restart_of_slurm(project, commands):
    LaunchDir("killed").save({"cluster": True})
    commands(squeue="[ -e asked ] && echo >answered && exit 0; echo >asked; exit 1")
    orphans.wait_for({"7"}, lambda: False)
    assert (project / "answered").exists()


def test_doctors_job_names_what_its_node_lacks(project, monkeypatch):
    def line(kind):
        probe.check_node(LaunchDir("now"), Runtime(), kind)
        return machine._job(kind, "")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    table = put("data/patients.csv", "")
    probe.write_question([table])
    with sole_controller():
        assert not isinstance(line("cpu"), machine.Unready)
        assert "cannot use it" in line("gpu")

    table.unlink()
    question = read_json(probe.QUESTION)
    question["environment"]["torch"] = "1.0"
    write_json(probe.QUESTION, question)
    assert isinstance(unready := line("cpu"), machine.Unready)
    assert "cannot read data/patients.csv" in unready and "host has 1.0" in unready
    assert "does not see the submitting host's locks" in unready
