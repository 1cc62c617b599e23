"""Decide which failures of a download are worth another try, and how long to wait for it."""

import math
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import monotonic, sleep, time
from typing import TypeVar

import requests

from epidg.core.progress import Progress
from epidg.core.wording import plural

T = TypeVar("T")

# All in seconds. Patience is how long we keep trying while no new byte arrives. A host that has
# never answered gets little, because that is also how a machine without a network looks.
PATIENCE = 15 * 60
PATIENCE_WITHOUT_ANSWER = 2
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60


class Failed(Exception):
    """A download from one source has failed, and waiting would not help."""


class Interrupted(Failed):
    """Another try may work. `retry_after` is the number of seconds that the host has asked for."""

    def __init__(self, reason: str, host_answered: bool = True, retry_after: float = 0) -> None:
        """Keep why a download stopped, whether the host answered, and how long to wait."""
        super().__init__(reason)
        self.host_answered, self.retry_after = host_answered, retry_after


def with_retries(
    attempt: Callable[[], T], progress: Progress, bytes_received: Callable[[], int] = lambda: 0
) -> T:
    """Call `attempt` until it succeeds, and return its result.

    After `Interrupted`, it is called again after a pause that doubles each time. `Failed` is raised
    when no new bytes have arrived for too long.
    """
    most_bytes, patience = bytes_received(), PATIENCE_WITHOUT_ANSWER
    waited, backoff = 0.0, FIRST_PAUSE
    while True:
        started = monotonic()
        try:
            return attempt()
        except Interrupted as interruption:
            waited += monotonic() - started
            if bytes_received() > most_bytes:
                most_bytes, patience = bytes_received(), PATIENCE
                waited, backoff = 0.0, FIRST_PAUSE
            elif interruption.host_answered:
                patience = PATIENCE
            pause = max(backoff, interruption.retry_after)
            if waited + pause > patience:
                raise Failed(_why_given_up(interruption, waited)) from None
            _wait(pause, f"waiting to try the download again ({interruption})", progress)
            waited, backoff = waited + pause, min(2 * backoff, LONGEST_PAUSE)


def classify(error: requests.RequestException) -> Failed:
    """Turn an error of `requests` into Interrupted if another try may work, or else Failed."""
    if error.response is not None:
        status = error.response.status_code
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            return Interrupted(f"HTTP {status}", retry_after=_retry_after(error.response))
        return Failed(f"HTTP {status}")
    if isinstance(error, ValueError):
        return Failed("not an http or https address")
    if isinstance(error, requests.exceptions.SSLError):
        reason = "TLS failed, or its certificate was refused (REQUESTS_CA_BUNDLE adds a CA)"
        return Interrupted(reason, host_answered=False)
    # In the middle of a file, `requests` has no class of error for this.
    if "Read timed out" in str(error):
        return Interrupted("it stopped sending")
    return Interrupted("no connection", host_answered=False)


def _retry_after(response: requests.Response) -> float:
    """Return the seconds that the header Retry-After asks for. It holds a number or a date."""
    header = response.headers.get("Retry-After", "").strip()
    if header.isdecimal():
        return int(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time()
    return 0


def _wait(seconds: float, message: str, progress: Progress) -> None:
    """Sleep for `seconds`, and report `message` to `progress` once a second.

    Those reports let a job that was told to stop do so without waiting to the end.
    """
    total = math.ceil(seconds)
    for second in range(total):
        progress(message, second, total)
        sleep(min(1, seconds - second))


def _why_given_up(interruption: Interrupted, waited: float) -> str:
    """Return the message for a download that is not tried again.

    It gives the last failure's reason, how long we tried, and how long the host asks us to wait.
    Times under a minute are left out.
    """
    reason = str(interruption)
    if waited >= 60:
        reason += f", after trying for {plural(round(waited / 60), 'minute')}"
    if interruption.retry_after >= 60:
        reason += (
            f". The host asks to wait {plural(round(interruption.retry_after / 60), 'minute')}"
        )
    return reason
