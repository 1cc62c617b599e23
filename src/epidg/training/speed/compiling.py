"""Use `torch.compile` for a method's extractors, where the gain is worth the time to compile.

No rule knows that in advance. So `auto` times some steps, compiles if the rest of the run is long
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

SETTLING, TIMED = 20, 20  # each timing lets some steps pass, and then measures some
# An assumed gain of 15% repays an assumed start-up of two minutes in this many seconds.
LONG_ENOUGH = 120 / 0.15

T = TypeVar("T")
log = logging.getLogger("epidg")


class Compiler:
    """Runs a method's forward and backward passes with or without `torch.compile`."""

    def __init__(
        self,
        method: nn.Module,
        device: torch.device,
        on: bool = False,
        trial: bool = False,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        """With `on`, compile from the start. With `trial`, time the steps and then decide."""
        self._method, self._device, self._clock = method, device, clock
        self.on, self._trial = on, trial
        self.used = False  # whether any gradient came from compiled code
        self._steps, self._since, self._uncompiled_pace = 0, 0.0, 0.0
        self._forwards: dict[type, Callable[..., Any]] = {}

    def after_step(self, left: int) -> None:
        """Count a step of the trial, and switch compiling on or off when a timing is complete.

        `left` is the number of steps that remain. Compiling is tried if they will take long enough,
        and stays on if it made them faster.
        """
        if not self._trial:
            return
        self._steps += 1
        if self._steps == SETTLING:
            self._since = self._now()
        elif self._steps == SETTLING + TIMED:
            pace = (self._now() - self._since) / TIMED  # seconds per step
            self._steps = 0
            if self.on:
                self.on = pace < self._uncompiled_pace
                self._trial = False
            else:
                self.on = self._trial = pace * left > LONG_ENOUGH
                self._uncompiled_pace = pace

    def attempt(self, work: Callable[[], T], undo: Callable[[], None]) -> T:
        """Return `work()`, with compiled extractors if compiling is on.

        If that fails, call `undo`, switch compiling off, and do the work again without it. It fails
        without a C compiler, or on second derivatives.
        """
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
        """Return `work()`, with the extractors' `forward` compiled for this call only.

        Validation and the model's file therefore never see compiled code.
        """
        extractors = [m.extractor for m in self._method.modules() if isinstance(m, Network)]
        for extractor in extractors:
            if (kind := type(extractor)) not in self._forwards:
                self._forwards[kind] = torch.compile(
                    _as_plain_function(kind.forward), dynamic=False
                )
            vars(extractor)["forward"] = MethodType(self._forwards[kind], extractor)
        try:
            result = work()
        finally:
            for extractor in extractors:
                vars(extractor).pop("forward", None)
        self.used = True
        return result

    def _now(self) -> float:
        """Wait until the device has finished its queued work, and return the time."""
        devices.wait_for(self._device)
        return self._clock()


def _as_plain_function(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a module's `forward` in a function of ours, as `torch.compile` skips PyTorch's own."""
    return lambda module, x: forward(module, x)
