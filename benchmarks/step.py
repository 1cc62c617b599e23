"""Our training step against plain PyTorch: python benchmarks/step.py

ResNet-18, 224 px, 3 x 32 images, frozen batch norm. Each contender is a process of its own, since
ours sets up the allocator, and they take turns. Our step includes getting its batches. The plain
ones are handed batches that are ready.

`--before COMMIT` adds our own step as it was at that commit. `--peer NAME COMMAND` adds a program
from outside, named `authors` or `domainbed`. For each line that it reads, it takes one step and
prints a line `seconds 1.23`.
"""

import argparse
import os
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
from timeit import repeat

import plain
import psutil
import torch
from measuring import CORES, PeakMemory, ratio, spread, unpack
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models import resnet18

from epidg.core.threads import wait_briefly
from epidg.methods import METHODS
from epidg.networks import NETWORKS
from epidg.training import devices
from epidg.training.inputs.synthetic import noise_split
from epidg.training.loop import Loop
from epidg.training.settings import TrainSettings

SIZE, SOURCES, BATCH, CLASSES = 224, 3, 32, 7
SLICES = 25
USUAL = dict(os.environ)  # for the others, which keep PyTorch's defaults
DEVICE = torch.device(devices.choose())
RATE = 1e-7  # the weights are random, and must not overflow
# For each method: its plain loop, its peer, and another method of ours to set it against.
RIVALS = {
    "agg": ("plain_erm", "domainbed", "epi_r"),
    "epi_fcr": ("plain_algorithm_1", "authors", "agg"),
}


def ours(name: str, folder: Path) -> Callable[[], object]:
    devices.configure_cpu(CORES)
    name, _, precision = name.partition(":")
    kind, network = METHODS[name], NETWORKS["resnet18"](name="resnet18", weights="none")
    settings = TrainSettings(steps=10**6, lr=RATE, precision=precision or "float32")
    split = noise_split(folder, (SIZE, SIZE, 3), [CLASSES], SOURCES, 640)
    step = Loop(kind, kind.Settings(), network, settings, split, 0, None, DEVICE).stepper()
    numbers = count(settings.steps // 2)  # past the warm-up, so that every term is on
    return lambda: step.run(next(numbers))


def theirs(name: str) -> Callable[[], object]:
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
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.process = psutil.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, bufsize=0)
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


def seconds_of_arithmetic(method: str) -> float:
    """Return what the step's multiplications would take at the rate of a large matrix product."""
    model, image = resnet18().eval(), torch.randn(1, 3, SIZE, SIZE)
    with FlopCounterMode(display=False) as counter:
        output = model(image).sum()
        forward = counter.get_total_flops()
        output.backward()
    agg = SOURCES * BATCH * counter.get_total_flops()
    # Epi-FCR also trains each source's own model, and takes one batch through one of them.
    operations = {"agg": agg, "epi_fcr": 2 * agg + BATCH * forward}
    square, times = torch.randn(2048, 2048), []
    for matrix in (square, square.to_mkldnn()):  # on AMD's CPUs, oneDNN is far faster than MKL
        times += repeat(partial(nn.functional.linear, matrix, matrix), number=1, repeat=20)
    rate = 2 * len(square) ** 3 / min(times)
    print(f"  A product of matrices runs at {rate / 1e9:.0f} GFLOP/s in float32.")
    return operations[method] / rate


def start(method: str, before: Path | None, peers: dict[str, str]) -> dict[str, Contender]:
    loop, peer, other = RIVALS[method]
    names = [method]
    if devices.precision_for("auto", DEVICE, True) == "bfloat16":
        names.append(f"{method}:bfloat16")
    contend = [sys.executable, __file__, "--contend"]
    contenders = {name: Contender([*contend, name], dict(os.environ)) for name in [*names, other]}
    contenders[loop] = Contender([*contend, loop], USUAL)
    for name in names if before else ():
        command = [sys.executable, str(before / "benchmarks/step.py"), "--contend", name]
        environment = USUAL | {"PYTHONPATH": str(before / "src")}
        contenders[f"before {name}"] = Contender(command, environment)
    if peer in peers:
        contenders[peer] = Contender(shlex.split(peers[peer]), USUAL)
    return contenders


def compare(method: str, rounds: int, contenders: dict[str, Contender]) -> None:
    print(f"The step of {method}: {devices.describe(DEVICE)}, {CORES} cores, {torch.__version__}")
    print(f"  Medians and ranges of {rounds} rounds. Peak memory is private memory.", flush=True)
    on_cpu = DEVICE.type == "cpu"
    sliced = [name for name in contenders if on_cpu and name.startswith(("agg", "epi", "before"))]
    turns = [partial(step_alone, one) for name, one in contenders.items() if name not in sliced]
    turns.insert(len(turns) // 2, partial(step_together, [contenders[name] for name in sliced]))
    for number in range(rounds):
        for turn in reversed(turns) if number % 2 else turns:
            turn()
    times = {name: contender.times for name, contender in contenders.items()}
    for name, contender in contenders.items():
        memory = f"{contender.memory.gigabytes:.2f} GB"
        memory += f", and {contender.on_gpu:.1f} GB on the GPU" if contender.on_gpu else ""
        print(f"  {name:24} {spread(times[name], 3) + ' s':32} {memory}")
    loop, peer, other = RIVALS[method]
    for name in (name for name in times if name.startswith(method)):
        for rival in (rival for rival in (f"before {name}", loop, peer) if rival in times):
            ratio(f"{rival} / {name}", times[rival], times[name])
    ratio(f"{method} / {other}", times[method], times[other])
    if on_cpu:
        ratio(f"{method} / its arithmetic", times[method], [seconds_of_arithmetic(method)] * rounds)
    for contender in contenders.values():
        contender.process.communicate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--before", metavar="COMMIT")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"))
    parser.add_argument("--contend", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contend:
        contend(options.contend)
    else:
        with TemporaryDirectory() as folder:
            before = unpack(options.before, Path(folder)) if options.before else None
            wait_briefly()  # as a launch does
            for method in RIVALS:  # one after the other, or they would not fit in memory
                compare(method, options.rounds, start(method, before, dict(options.peer)))
