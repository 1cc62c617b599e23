"""The end of `epidg check`: what the study will take on this machine."""

import shutil
from statistics import fmean

import psutil
import torch

from epidg.checks.estimate.cost import Estimate, Sizes
from epidg.core.progress import Progress
from epidg.core.wording import duration, join_truncated, plural, size
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import Config
from epidg.records.pending import Work
from epidg.training import devices
from epidg.workflow.resources import Machine


def describe(plan: Plan, sizes: Sizes, config: Config, progress: Progress) -> list[str]:
    if not (plan.data.sample_kind.is_in_files or sizes.width):
        return ["No estimate: the number of features is not known until the data is here."]
    try:
        machine = Machine.here(devices.usable_cores(), config)
    except UserError:  # as on a cluster's login node
        return [f"No estimate: the device is set to {config.device}, and there is none here."]
    found, device = Estimate(plan, sizes, machine, progress), torch.device(machine.device)
    if not found.lines:
        return ["Nothing is left to run."]
    where = plural(machine.gpus, "GPU") if machine.gpus else plural(machine.cores, "core")
    lines = [f"Estimate for {where} of {devices.describe(device)}, from a few timed steps:"]
    width = max(map(len, found.lines))
    for label, line in found.lines.items():
        if line.untimed:
            lines.append(f"  {label:{width}}  not timed: {line.untimed}")
        elif line.seconds:
            each = f"{plural(len(line.seconds), 'run')} of {duration(fmean(line.seconds))}"
            lines.append(f"  {label:{width}}  {each}, in {size(line.memory)}")

    domains = Work(plan).domains_to_prepare
    download = sum(filter(None, plan.dataset.download_size(domains) or [])) if domains else 0
    parts = {"downloads": download, "prepared data": found.data}
    parts |= {"models": found.models, "checkpoints": found.checkpoints}
    disk, free = sum(parts.values()), shutil.disk_usage(".").free
    listed = ", ".join(f"{what} {size(part)}" for what, part in parts.items() if part >= 1e6)
    at_once = max(1, found.at_once)
    if device.type == "cuda":
        at_once, place = -(-at_once // machine.gpus), " on a GPU"
        room = torch.cuda.get_device_properties(device).total_memory
    else:
        place, room = "", psutil.virtual_memory().total
    memory = at_once * found.memory

    untimed = {
        "downloading and decoding": domains,
        "the tracks and the codebooks": plan.data.sample_kind.uses_codebooks,
        "the linear SVMs": not plan.protocol.shares_classes,
        "the figures' analyses": plan.study.settings.figures.changed("style"),
        "the methods not timed": any(line.untimed for line in found.lines.values()),
    }
    left_out = [what for what, applies in untimed.items() if applies]
    if unknown := [domain for domain in plan.domains if domain not in sizes.parts]:
        left_out.append(f"passes over {join_truncated(unknown)}, of unknown size")
    without = f" (without {'; '.join(left_out)})" if left_out else ""
    jobs = plural(at_once, "job")
    lines += [
        f"Time: about {duration(found.seconds)}{without}",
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
