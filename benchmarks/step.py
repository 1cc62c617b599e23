"""Our training step against plain PyTorch: python benchmarks/step.py

ResNet-18, 224 px, 3 x 32 images, frozen batch norm. Each contender is a process of its own, since
ours sets up the allocator, and they take turns. Our step includes getting its batches. The plain
ones are handed batches that are ready.

`--peer NAME COMMAND` adds a program from outside. For each line that it reads, it takes one step
and prints a line `seconds 1.23`. `authors` and `domainbed` are held to the project's targets.
"""

import argparse
import shlex
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from select import select
from subprocess import PIPE
from tempfile import TemporaryDirectory

import plain
import psutil
import torch
from measuring import CORES, PeakMemory, ratio, spread
from torch import nn

from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.training import devices, winograd
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings
from epidg.training.synthetic import noise_split

SIZE, SOURCES, BATCH, CLASSES = 224, 3, 32, 7
SLICES = 25
DEVICE = torch.device(devices.choose())
RATE = 1e-7  # the weights are random, and must not overflow
VARIANTS = {"bfloat16": {"precision": "bfloat16"}, "no_winograd": {"winograd": "false"}}
VARIANTS |= {"winograd": {"winograd": "true"}}
# Theirs, ours, and how many times as fast ours should be.
TARGETS = [
    ("authors", "epi_fcr", 1.8),
    ("authors", "epi_fcr:bfloat16", 3),
    ("domainbed", "agg", 1.25),
    ("domainbed", "agg:bfloat16", 2.4),
]


def ours(name: str, folder: Path) -> Callable[[], object]:
    devices.configure_cpu(CORES)
    name, _, variant = name.partition(":")
    kind, network = METHODS[name], NETWORKS["resnet18"](name="resnet18", weights="none")
    settings = TrainSettings(steps=10**6, lr=RATE, precision="float32")
    settings = settings.model_copy(update=VARIANTS.get(variant, {}))
    split = noise_split(folder, (SIZE, SIZE, 3), [CLASSES], SOURCES, 640)
    step = Loop(kind, kind.Settings(), network, settings, split, 0, None, DEVICE).stepper()
    numbers = count(settings.steps // 2)  # past the warm-up, so that every term is on
    return lambda: step.run(next(numbers))


def theirs(name: str) -> Callable[[], object]:
    from torchvision.models import resnet18

    def model() -> nn.Sequential:
        extractor = resnet18()
        extractor.fc = nn.Identity()
        return nn.Sequential(extractor, nn.Linear(512, CLASSES)).to(DEVICE).eval()

    torch.set_num_threads(CORES)
    x = torch.randn(SOURCES, BATCH, 3, SIZE, SIZE, device=DEVICE)
    batches = [(images, torch.randint(CLASSES, (BATCH,), device=DEVICE)) for images in x]
    if name == "plain_erm":
        erm = plain.ERM(model(), RATE)
        return lambda: erm.step(batches)
    head = nn.Linear(512, CLASSES).to(DEVICE)
    episodic = plain.Algorithm1(model(), [model() for _ in batches], head, RATE)
    return lambda: episodic.step(batches, batches, 0, 1)


def contend(name: str) -> None:
    steps = 1 if DEVICE.type == "cpu" else 20
    with TemporaryDirectory() as folder:
        step = theirs(name) if name.startswith("plain") else ours(name, Path(folder))
        for _ in sys.stdin:
            if DEVICE.type != "cpu":  # to get back the memory that it left to the others
                step()
                devices.wait_for(DEVICE)
            started = time.perf_counter()
            for _ in range(steps):
                step()
            devices.wait_for(DEVICE)
            seconds = (time.perf_counter() - started) / steps
            on_gpu = torch.cuda.max_memory_allocated() / 1e9 if DEVICE.type == "cuda" else 0
            torch.cuda.empty_cache()
            print("seconds", seconds, on_gpu, flush=True)


class Contender:
    def __init__(self, command: list[str]) -> None:
        self.process = psutil.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0)
        self.memory, self.on_gpu = PeakMemory(self.process.pid), 0.0
        self.times: list[float] = []
        step_alone(self)
        self.last = self.times.pop()  # the first step is not counted

    def answer(self) -> float | None:
        """Reads a line. It may be the seconds that a step has taken."""
        if not (line := self.process.stdout.readline()):
            sys.exit(f"{shlex.join(self.process.args)} ended without timing its step.")
        if not line.startswith(b"seconds "):
            return None
        seconds, *on_gpu = map(float, line.split()[1:])
        self.on_gpu = max(on_gpu, default=0)
        return seconds


def step_alone(contender: Contender) -> None:
    contender.process.stdin.write(b"\n")
    while (seconds := contender.answer()) is None:
        pass
    contender.times.append(seconds)


def step_together(contenders: list[Contender]) -> None:
    """A step of each, cut into slices that take turns while the others are suspended.

    A shared machine's speed drifts by 20% from one step to the next, which would hide the 5% that
    our methods may differ by. Only ours do this: they hold their memory between steps anyway.
    """
    spent = dict.fromkeys(contenders, 0.0)
    try:
        for contender in contenders:
            contender.process.suspend()
            contender.process.stdin.write(b"\n")
        while spent:
            for contender in list(spent):
                started = time.perf_counter()
                contender.process.resume()
                said, _, _ = select([contender.process.stdout], [], [], contender.last / SLICES)
                spent[contender] += time.perf_counter() - started
                ended = said and contender.answer() is not None  # while it can finish its line
                contender.process.suspend()
                if ended:
                    contender.last = spent.pop(contender)
                    contender.times.append(contender.last)
    finally:
        for contender in contenders:
            contender.process.resume()


def compare(rounds: int, peers: list[list[str]]) -> None:
    native = devices.precision_for("auto", DEVICE, True) == "bfloat16"
    names = ["plain_erm", "agg", "epi_r", "epi_fcr", "plain_algorithm_1"]
    names += ["agg:bfloat16", "epi_fcr:bfloat16"] * native
    if DEVICE.type == "cpu":  # whichever `auto` does not choose here
        other = "no_winograd" if winograd.pays(DEVICE, "float32") else "winograd"
        names += [f"agg:{other}", f"epi_fcr:{other}"]
    commands = {name: [sys.executable, __file__, "--contend", name] for name in names}
    commands |= {name: shlex.split(command) for name, command in peers}
    print(f"The step: {devices.describe(DEVICE)}, {CORES} cores, torch {torch.__version__}")
    print(f"  Medians and ranges of {rounds} rounds. Peak memory is private memory.", flush=True)
    contenders = {name: Contender(command) for name, command in commands.items()}
    sliced = [name for name in names if DEVICE.type == "cpu" and not name.startswith("plain")]
    turns = [partial(step_alone, one) for name, one in contenders.items() if name not in sliced]
    turns.insert(len(turns) // 2, partial(step_together, [contenders[name] for name in sliced]))
    for number in range(rounds):
        for turn in reversed(turns) if number % 2 else turns:
            turn()
    times = {name: contender.times for name, contender in contenders.items()}
    for name, contender in contenders.items():
        contender.process.communicate()
        memory = f"{contender.memory.gigabytes:.1f} GB"
        memory += f", and {contender.on_gpu:.1f} GB on the GPU" if contender.on_gpu else ""
        print(f"  {name:20} {spread(times[name], 3) + ' s':32} {memory}")
    for name in times:
        method = name.partition(":")[0]
        if other := {"agg": "plain_erm", "epi_fcr": "plain_algorithm_1"}.get(method):
            ratio(f"{other} / {name}", times[other], times[name])
        peer = {"agg": "domainbed", "epi_fcr": "authors"}.get(method)
        if peer in times and "winograd" in name:
            ratio(f"{peer} / {name}", times[peer], times[name])
    for peer, name, least in TARGETS:
        if {peer, name} <= times.keys():
            ratio(f"{peer} / {name}", times[peer], times[name], least=least)
    ratio("epi_r / agg", times["epi_r"], times["agg"], most=1.05)
    ratio("epi_fcr / agg", times["epi_fcr"], times["agg"], most=2.2)
    if not native:
        print("  bfloat16 is not measured: there is no native support, so `auto` chooses float32.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    parser.add_argument("--contend", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contend:
        contend(options.contend)
    else:
        compare(options.rounds, options.peer)
