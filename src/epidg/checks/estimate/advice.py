"""The end of `epidg check`: what the study will take on this machine."""

import math
import shutil
from statistics import fmean

import psutil
import torch

from epidg.checks.estimate.cost import Estimate
from epidg.checks.estimate.sizes import Sizes
from epidg.core.progress import Progress
from epidg.core.wording import duration, plural, size
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import Config
from epidg.records.pending import Work
from epidg.records.records import Records
from epidg.training import devices
from epidg.workflow.resources import Machine


def describe(plan: Plan, sizes: Sizes, config: Config, progress: Progress) -> list[str]:
    """Time the study's methods, and return lines on the time, memory and disk that it needs."""
    if not (plan.data.sample_kind.is_in_files or sizes.width):
        return ["No estimate: the number of features is not known until the data is here."]
    try:
        machine = Machine.here(devices.usable_cores(), config)
    except UserError:  # as on a cluster's login node
        return [f"No estimate: the device is set to {config.device}, and there is none here."]
    work = Work(plan, only=Records(plan).ablations().evaluations, every_trial=True)
    if not work.to_score:
        return ["Nothing is left to run."]
    estimate, device = Estimate(work, sizes, machine, progress), torch.device(machine.device)
    lines = [f"Estimate for {machine.title} of {devices.describe(device)}, from a few timed steps:"]
    width = max(map(len, estimate.columns), default=0)
    for label, column in estimate.columns.items():
        if column.untimed:
            lines.append(f"  {label:{width}}  not timed: {column.untimed}")
        elif column.seconds:
            each = f"{plural(len(column.seconds), 'run')} of {duration(fmean(column.seconds))}"
            lines.append(f"  {label:{width}}  {each}, in {size(column.memory)}")

    parts = {
        "downloads": sum(estimate.downloads.values()),
        "prepared data": estimate.data,
        "models": estimate.models,
        "records and tables": estimate.records,
        "checkpoints": estimate.checkpoints,
    }
    disk, free = sum(parts.values()), shutil.disk_usage(".").free
    listed = ", ".join(f"{what} {size(part)}" for what, part in parts.items() if part >= 1e6)
    at_once = max(1, estimate.at_once)
    if device.type == "cuda":
        at_once, place = math.ceil(at_once / machine.gpus), " on a GPU"
        room = torch.cuda.get_device_properties(device).total_memory
    else:
        place, room = "", psutil.virtual_memory().total
    memory = at_once * estimate.memory

    left_out = estimate.left_out()
    without = f" (without {'; '.join(left_out)})" if left_out else ""
    jobs = plural(at_once, "job")
    lines += [
        f"Time: about {duration(estimate.start_up + estimate.seconds + estimate.page)}{without}",
        f"Memory: about {size(memory)}{place} for {jobs} at once, of {size(room)}",
        f"Disk: about {size(disk)}{f' ({listed})' if listed else ''}, of {size(free)} free",
    ]
    if memory > room:
        fewer = "Lower `jobs_per_gpu`" if machine.gpus else "Give fewer `--cores`"
        cure = f"{fewer}, or lower" if at_once > 1 else "Lower"
        lines.append(
            f"Warning: that is too much memory. {cure} `train.micro_batch`, or "
            "`train.batch_per_domain` if the method's samples interact."
        )
    if disk > free:
        keeps_all = plan.study.settings.keep_weights == "all"
        cure = "set `keep_weights: first_seed`" if keeps_all else "plan fewer runs"
        lines.append(f"Warning: the disk is too small. Make room, or {cure}.")
    return lines
