"""Choose the device and the precision."""

import ctypes
import logging
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from epidg.errors import UserError


def visible_gpus() -> list[str]:
    """Return the CUDA devices that we may use, as CUDA_VISIBLE_DEVICES names them."""
    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [str(number) for number in range(count)]
    return [name.strip() for name in listed.split(",")][:count]


def cuda_problem() -> str:
    """Return a message on why PyTorch cannot use the GPUs that it sees, or "" if it can.

    PyTorch counts GPUs by asking the driver, so it also counts those that it has no kernels for.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch's own are long, and come with a stack
        if not torch.cuda.is_available():
            return (
                f"The NVIDIA driver cannot run this PyTorch's CUDA {torch.version.cuda}. Update "
                "the driver, or install a build of PyTorch for an older CUDA, from pytorch.org."
            )
        built = [
            re.fullmatch(r"(sm|compute)_(\d+)\w?", name) for name in torch.cuda.get_arch_list()
        ]
        kernels = [(match[1], int(match[2])) for match in built if match]
        if not kernels:  # a build for ROCm names its architectures differently
            return ""
        for gpu in range(torch.cuda.device_count()):
            major, minor = torch.cuda.get_device_capability(gpu)
            # Compiled kernels run within their generation. PTX is compiled for any later GPU.
            fitting = (n for kind, n in kernels if kind == "compute" or n // 10 == major)
            if not any(number <= 10 * major + minor for number in fitting):
                return (
                    f"This PyTorch has no kernels for the {torch.cuda.get_device_name(gpu)} "
                    f"(sm_{major}{minor}). Hide it with CUDA_VISIBLE_DEVICES, or install a build "
                    "that has, from pytorch.org."
                )
    return ""


def usable() -> list[str]:
    """Return those of "cuda", "mps" and "cpu" that work on this machine, best first."""
    has_cuda = bool(visible_gpus()) and not cuda_problem()
    present = {"cuda": has_cuda, "mps": torch.backends.mps.is_available(), "cpu": True}
    return [kind for kind, there in present.items() if there]


def choose(wanted: str = "auto") -> str:
    """Return the kind of device to use: the best for "auto", or else `wanted` if it works.

    Raise UserError if the wanted device cannot be used.
    """
    if wanted == "cpu":
        return wanted
    kinds = usable()
    problem = cuda_problem() if visible_gpus() else ""
    if wanted == "auto":
        if problem:
            logging.getLogger("epidg").warning("The GPU is not used. %s", problem)
        return kinds[0]
    if wanted == "cuda" and problem:
        raise UserError(f"The device is set to cuda. {problem}")
    if wanted not in kinds:
        raise UserError(
            f"The device is set to {wanted}, but PyTorch sees no such device here. "
            "Set `device: auto` in config/config.yaml, or pass `--config device=auto`."
        )
    return wanted


def usable_cores() -> int:
    """Count the cores that this process may use, which in a job or a container are not all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def use_huge_pages() -> bool:
    """Have PyTorch put its large tensors in huge pages. Return False if the system has none."""
    offer = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    offered = offer.exists() and "[never]" not in offer.read_text()
    if offered:
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    return offered


def configure_cpu(threads: int) -> None:
    """Set this process's thread count, denormal handling and memory allocator for speed.

    These settings are global, so call it only in a process that does nothing but train or score.
    """
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny gradients would otherwise slow it manyfold
    huge_pages = use_huge_pages()
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory: otherwise every step faults in all of its activations anew. Huge pages
        # make that cheap enough to keep no spare room for the largest, which would leave holes.
        spare = (1 if huge_pages else 256) << 20
        trim_threshold, top_pad, most_mapped_blocks = -1, -2, -4
        for option, value in ((trim_threshold, 1 << 30), (top_pad, spare), (most_mapped_blocks, 0)):
            ctypes.CDLL(None).mallopt(option, value)


def set_deterministic(wanted: bool) -> None:
    """Switch PyTorch's deterministic algorithms on or off.

    An operation that has no deterministic kernel then gives a warning, not an error.
    """
    if wanted != torch.are_deterministic_algorithms_enabled():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(wanted, warn_only=True)


@contextmanager
def without_tf32() -> Iterator[None]:
    """Switch TF32 off in a block, so that a score does not depend on the GPU that computes it."""
    backends: Any = torch.backends
    kinds = [backends.cudnn.conv, backends.cuda.matmul]
    earlier = [kind.fp32_precision for kind in kinds]
    for kind in kinds:
        kind.fp32_precision = "ieee"
    try:
        yield
    finally:
        for kind, precision in zip(kinds, earlier, strict=True):
            kind.fp32_precision = precision


def precision_for(wanted: str, device: torch.device, large_network: bool) -> str:
    """Return `wanted`, or for "auto" the precision that suits this device and network.

    That is "bfloat16" for a large network on hardware that supports it, and else "float32".
    """
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and "_bf16" in _cpu_info("flags")
    return "bfloat16" if native and large_network else "float32"


def describe(device: torch.device) -> str:
    """Return the model name of the GPU for a CUDA device, and else that of the processor."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return _cpu_info("model name") or platform.processor() or platform.machine()


def is_amd() -> bool:
    """Return True if this is a Linux machine with one of AMD's processors."""
    return _cpu_info("vendor_id") == "AuthenticAMD"


def wait_for(device: torch.device) -> None:
    """Block until a GPU has done all the work that is queued on it. A CPU needs no wait."""
    if device.type in ("cuda", "mps"):
        getattr(torch, device.type).synchronize()


def seed_draws(device: torch.device, seed: int) -> None:
    """Seed PyTorch's generators for the CPU and this device, which dropout draws from.

    `torch.manual_seed` does the same, but is too slow to call at every step.
    """
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def _cpu_info(key: str) -> str:
    """Return the first value of `key` in /proc/cpuinfo, or "" if there is none."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")
