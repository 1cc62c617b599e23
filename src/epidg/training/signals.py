"""What a job does when it is signalled.

SIGUSR1          save a checkpoint, and go on
SIGTERM, SIGINT  save a checkpoint, and stop
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

CTRL_C_SECONDS = 3  # a person is waiting, so a slower step is given up


class Stopped(BaseException):
    """A signal has stopped the job. That is not a failure, and the next attempt resumes."""


class _Requests:
    """Remembers whether a signal has asked this process to save a checkpoint or to stop."""

    def __init__(self) -> None:
        """Start with no request to save or to stop."""
        self._save = self._stop = self._deferring = False

    def listen(self) -> None:
        """Install the handler for SIGUSR1, SIGTERM and SIGINT."""
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._receive)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Within this block, put off a signal's stop until `stop_if_asked` or the block's end."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        self.stop_if_asked()

    def take_save(self) -> bool:
        """Return True if a signal has asked to save or to stop, and clear the request to save."""
        asked, self._save = self._save, False
        return asked or self._stop

    def stop_if_asked(self) -> None:
        """Raise Stopped if a signal has asked the job to stop."""
        if self._stop:
            raise Stopped

    def _receive(self, number: int, _: object) -> None:
        """Note a request to save (SIGUSR1) or to stop. Raise Stopped unless stops are deferred."""
        if number == signal.SIGUSR1:
            self._save = True
        elif not self._stop:  # a second one must not cut the cleaning up short
            self._stop = True
            if number == signal.SIGINT:
                signal.alarm(CTRL_C_SECONDS)  # which ends the process
            if not self._deferring:
                raise Stopped


requests = _Requests()
