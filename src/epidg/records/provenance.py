"""The versions and the git commit that a record notes, to say which code made it."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution

import torch

from epidg import __version__
from epidg.core.files import Json
from epidg.project import STOCK


def versions() -> Json:
    """Return the versions of epidg, PyTorch and Python, and epidg's commit."""
    return {
        "epidg": __version__,
        "commit": commit(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }


@cache
def commit() -> str | None:
    """Return epidg's git commit, or None if it is unknown, as it is for a wheel.

    It ends in `-dirty` if the source has been edited since.
    """
    if not (STOCK / ".git").exists():
        with suppress(PackageNotFoundError):  # the source may only be on PYTHONPATH
            origin = json.loads(distribution("epidg").read_text("direct_url.json") or "{}")
            installed: str | None = origin.get("vcs_info", {}).get("commit_id")
            return installed
        return None
    try:
        edited = _git("status", "--porcelain", "--", "src")
        return _git("rev-parse", "HEAD") + ("-dirty" if edited else "")
    except (OSError, subprocess.CalledProcessError):  # a compute node may have no git
        return None


@cache
def is_known(commit: str | None) -> bool:
    """Return True if `commit` is the full hash of a commit in epidg's checkout."""
    try:
        return commit == _git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
    except (OSError, subprocess.CalledProcessError):
        return False


def _git(*arguments: str) -> str:
    """Run git in epidg's checkout, and return what it printed."""
    command = ["git", "--no-optional-locks", "-C", str(STOCK), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
