"""`epidg doctor`: say in ten lines whether this machine is ready."""

from functools import partial

from epidg.checks import machine
from epidg.checks.machine import Unready
from epidg.core.wording import plural


def examine(profile: str = "") -> bool:
    """Print whether this machine is ready (GPU, disk, Slurm and so on). Return True if it is.

    With a Snakemake `profile`, also submit tiny test jobs to the cluster, and print how they did.
    """
    lines = machine.examine()
    _print(lines)
    if profile:
        print("Submitting tiny jobs. They wait in the queue like any other.", flush=True)
        _print(jobs := machine.try_jobs(profile, partial(print, end="", flush=True)))
        lines |= jobs
    to_mend = sum(isinstance(line, Unready) for line in lines.values())
    print(f"{plural(to_mend, 'line')} marked ! to mend." if to_mend else "This machine is ready.")
    return not to_mend


def _print(lines: dict[str, str]) -> None:
    """Print the result of each of `epidg doctor`'s checks, with `!` before those that failed.

    The keys of `lines` say what was checked, such as "GPU" or "Disk".
    """
    for topic, line in lines.items():
        text = line.replace("\n", "\n" + 10 * " ")
        print(f"{'!' if isinstance(line, Unready) else ' '} {topic:8}{text}")
