"""`torch.compile` for a method's extractors, where it pays for its start-up.

No rule knows that in advance, so `auto` times some steps, compiles if the rest of the run is long
enough, times some more, and goes back if they were no faster.
"""

import logging
import time
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar

import torch
from torch import nn

from epidg.networks import Network
from epidg.training import devices

SETTLING, TIMED = 20, 20  # steps
# An assumed gain of 15% repays an assumed start-up of two minutes in this many seconds.
LONG_ENOUGH = 120 / 0.15

T = TypeVar("T")
log = logging.getLogger("epidg")


class Compiler:
    def __init__(
        self,
        method: nn.Module,
        device: torch.device,
        on: bool = False,
        trial: bool = False,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._method, self._device, self._clock = method, device, clock
        self.on, self._trial = on, trial
        self.used = False  # whether any gradient came from compiled code
        self._steps, self._since, self._plain = 0, 0.0, 0.0
        self._forwards: dict[type, Callable[..., Any]] = {}

    def after_step(self, left: int) -> None:
        if not self._trial:
            return
        self._steps += 1
        if self._steps == SETTLING:
            self._since = self._now()
        elif self._steps == SETTLING + TIMED:
            pace, self._steps = (self._now() - self._since) / TIMED, 0
            if self.on:
                self.on, self._trial = pace < self._plain, False
            else:
                self.on = self._trial = pace * left > LONG_ENOUGH
                self._plain = pace

    def attempt(self, work: Callable[[], T], undo: Callable[[], None]) -> T:
        """Compiled if that is on. It fails without a C compiler, or on second derivatives."""
        if self.on:
            try:
                return self._compiled(work)
            except Exception as error:  # if it is the method's own, it comes again below
                reason = (str(error).strip() or repr(error)).splitlines()[0]
                log.warning("torch.compile failed, so training goes on without it: %s", reason)
                self.on = self._trial = False
                undo()
        return work()

    def _compiled(self, work: Callable[[], T]) -> T:
        """Only for as long as this takes, so validation and the model's file know nothing of it."""
        extractors = [m.extractor for m in self._method.modules() if isinstance(m, Network)]
        for extractor in extractors:
            if (kind := type(extractor)) not in self._forwards:
                self._forwards[kind] = torch.compile(_calling(kind.forward), dynamic=False)
            vars(extractor)["forward"] = MethodType(self._forwards[kind], extractor)
        try:
            result = work()
        finally:
            for extractor in extractors:
                vars(extractor).pop("forward", None)
        self.used = True
        return result

    def _now(self) -> float:
        devices.wait_for(self._device)
        return self._clock()


def _calling(forward: Callable[..., Any]) -> Callable[..., Any]:
    """The compiler starts only at a function from outside PyTorch."""
    return lambda module, x: forward(module, x)
