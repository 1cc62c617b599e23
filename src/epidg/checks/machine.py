"""Check whether this machine is ready, for `epidg doctor`. No DVC remote is contacted."""

import configparser
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from epidg import __version__
from epidg.core.files import has_flock, read_json, remove
from epidg.core.wording import plural, size
from epidg.errors import UserError
from epidg.project import RAW, RESULTS, find_root, read_config, study_files, user_path
from epidg.study.study import Study
from epidg.training import devices
from epidg.workflow import child_launch
from epidg.workflow.cluster import probe
from epidg.workflow.faults import NO_FLOCK

LOW_DISK = 5e9  # bytes


class Unready(str):
    """A line of `epidg doctor` that describes a problem, and says how to mend it."""


def examine() -> dict[str, str]:
    """Check whether this machine is ready for training, and return the lines of `epidg doctor`.

    The keys are what was checked, such as "GPU" or "Disk". A line that describes a problem has the
    type `Unready`.
    """
    tools = ", ".join(
        f"{name} {version(name)}" for name in ("torch", "torchvision", "snakemake", "dvc")
    )
    cpu, memory = devices.describe(torch.device("cpu")), psutil.virtual_memory().total
    return {
        "epidg": f"{__version__}, on Python {platform.python_version()}, with {tools}",
        "Project": _project(),
        "CPU": f"{cpu}, {plural(devices.usable_cores(), 'core')}, {size(memory)} of memory",
        "GPU": _gpu(),
        "Device": _device(),
        "Disk": _disk(),
        "Locks": "flock works" if has_flock(Path()) else Unready(NO_FLOCK),
        "Slurm": _slurm(),
        "DVC": _remote(),
    }


def try_jobs(profile: str, say: Callable[[str], None]) -> dict[str, str]:
    """Submit a test job without a GPU and one with a GPU, and return a line on each.

    They are submitted in the same way as a launch's jobs. `say` is called with Slurm's reasons for
    keeping them waiting.
    """
    kinds = ["cpu"] if read_config().device == "cpu" else ["cpu", "gpu"]
    paths = _paths_that_jobs_read()
    remove(probe.FOLDER)
    probe.write_question(paths)
    answers = [str(probe.answer_file(kind)) for kind in kinds]
    output, pipes = [], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with child_launch.started("snakemake", *answers, "--profile", profile, **pipes) as launch:
        assert launch.stdout
        for line in launch.stdout:
            output.append(line)
            if line.startswith("Slurm "):  # why the jobs are kept waiting
                say(line)
    return {f"{kind.upper()} job": _job(kind, "".join(output)) for kind in kinds}


def _job(kind: str, output: str) -> str:
    """Return the line of `epidg doctor` on its "cpu" or "gpu" test job on the cluster.

    It names the node and any problems there. If the job wrote no answer, the line is the error from
    `output`, which is what Snakemake printed.
    """
    if not probe.answer_file(kind).exists():
        errors = dict(
            re.findall(r"(?s)Error: (\w+)[^\n]* failed\.\n(.*?)(?=\n\nError: |$)", output)
        )
        # Jobs that failed alike share one error, and a launch that could not start has none.
        shared = next(iter(errors.values()), output.strip().rpartition("\n")[2])
        return Unready(errors.get(f"probe_{kind}", shared).strip())
    answer = read_json(probe.answer_file(kind))
    if answer["problems"]:
        return Unready("\n".join([f"It ran on {answer['node']}.", *answer["problems"]]))
    gpu = f", with the {answer['gpu']}" if answer["gpu"] else ""
    return f"it ran on {answer['node']}{gpu}. The paths, the locks and Python are in order."


def _paths_that_jobs_read() -> list[Path]:
    """List the existing paths of data and results, which a cluster's nodes must be able to read.

    Each is listed by itself, because any of them may be a link to another disk.
    """
    config = read_config()
    paths = [RESULTS, *Path("data").glob("*"), *RAW.glob("*")]
    paths += map(user_path, config.data_dir)
    for name in study_files():
        with suppress(UserError):  # `epidg check` is for a study's mistakes
            if not isinstance(source := Study.named(name, config).source, str):
                paths.append(user_path(source.path))
    return sorted({path for path in paths if path.exists()})


def _project() -> str:
    """Say which project this folder is, and how many studies it has."""
    if not find_root():
        return "none here. `epidg init DIR` starts one."
    return f"{Path.cwd()}, with {plural(len(study_files()), 'study file')}"


def _gpu() -> str:
    """Name the GPUs and their driver, or say why PyTorch cannot use them."""
    if not torch.cuda.device_count():
        if shutil.which("nvidia-smi") and not torch.version.cuda:
            return Unready("This PyTorch has no CUDA. Install one that has, from pytorch.org.")
        return "Apple's, through MPS" if torch.backends.mps.is_available() else "none"
    if problem := devices.cuda_problem():
        return Unready(problem)
    names = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    driver = _run("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")[1]
    return f"{', '.join(names)}; driver {driver or 'unknown'}; CUDA {torch.version.cuda}"


def _device() -> str:
    """Name the device and the precision that training will use."""
    wanted, usable = read_config().device, devices.usable()
    if wanted not in ("auto", *usable):
        return Unready(f"config/config.yaml asks for {wanted}, which is not usable. Set `auto`.")
    device = torch.device(usable[0] if wanted == "auto" else wanted)
    return f"{device.type}, with large networks in {devices.precision_for('auto', device, True)}"


def _disk() -> str:
    """Say how much room is free for the data."""
    free = shutil.disk_usage("data" if Path("data").exists() else ".").free
    if free < LOW_DISK:
        return Unready(f"Only {size(free)} are free. Make room, as with `epidg clean`.")
    return f"{size(free)} free"


def _slurm() -> str:
    """Say whether Slurm is installed and answers."""
    has_plugin = find_spec("snakemake_executor_plugin_slurm")
    if not shutil.which("sbatch"):
        return "not installed"
    works, answer = _run("sinfo", "--noheader", "--format=%P")
    if not works:
        return Unready(f"It does not answer: {answer}")
    if not has_plugin:
        return "it answers. To use it, install epidg's extra `slurm`."
    return f"it answers, and its first partition is {answer}"


def _remote() -> str:
    """Name the default DVC remote, or say what is wrong with its settings."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        config.read([".dvc/config", ".dvc/config.local"])
    except configparser.Error as error:
        return Unready(f".dvc/config cannot be read: {str(error).splitlines()[0]}")
    if not (name := config.get("core", "remote", fallback="")):
        return "no remote. To share models: dvc remote add --default store FOLDER_OR_URL"
    section = next((s for s in config.sections() if f'remote "{name}"' in s), "")
    if not (url := config.get(section, "url", fallback="")):
        return Unready(f"The default remote '{name}' has no URL. Add it with `dvc remote add`.")
    scheme = url.partition("://")[0]
    if scheme in ("s3", "gs", "azure", "ssh") and not find_spec(f"dvc_{scheme}"):
        return Unready(f"The remote '{name}' needs epidg's extra `{scheme}`. Install it.")
    if "://" not in url and not Path(".dvc", url).parent.exists():
        return Unready(f"The remote '{name}' is {url}, whose folder is not here. Mount it.")
    return f"the remote is '{name}'" + (f", on {scheme}" if "://" in url else f", at {url}")


def _run(*command: str) -> tuple[bool, str]:
    """Run a command. Return whether it succeeded, and the first line that it printed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return False, ""
    return not done.returncode, (done.stdout or done.stderr).strip().partition("\n")[0]
