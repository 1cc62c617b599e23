"""A progress bar for commands that work in the foreground."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bar

from epidg.core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a progress bar during the block, and yield the function that updates it.

    The bar is drawn only when that function is called, so it never writes over a debugger's prompt.
    """
    console, drawn = Console(stderr=True), time.monotonic()
    bar = Bar(
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    with bar:
        console.show_cursor()
        task = bar.add_task("")

        def progress(what: str, done: int, total: int) -> None:
            """Show that `done` of `total` are finished. A log file gets one line a minute."""
            nonlocal drawn
            bar.update(task, description=what.replace("[", r"\["), completed=done, total=total)
            if time.monotonic() - drawn < (0.1 if console.is_terminal else 60):
                return
            drawn = time.monotonic()
            if console.is_terminal:
                bar.refresh()
            else:  # a log file
                print(f"{what}: {done:,} of {total:,}" if total else what, file=sys.stderr)

        yield progress
