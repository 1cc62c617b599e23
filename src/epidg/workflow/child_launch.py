"""Start a launch from another command, such as `epidg deploy`, so that the two stop together."""

import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def started(*arguments: str, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Start `python -m` with these arguments, and yield the process. `options` go to `Popen`.

    Leaving the block waits for the process. On Ctrl-C, SIGTERM or an error, it is stopped first.
    """
    is_main = threading.current_thread() is threading.main_thread()
    takes_sigterm = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    with subprocess.Popen([sys.executable, "-m", *arguments], text=True, **options) as launch:
        if takes_sigterm:  # By default, SIGTERM would end only this process.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(130))
        try:
            yield launch
            launch.wait()
        except BaseException as stop:
            is_ctrl_c = isinstance(stop, KeyboardInterrupt)
            launch.send_signal(signal.SIGINT if is_ctrl_c else signal.SIGTERM)
            print(*filter(None, launch.communicate()), end="", file=sys.stderr)
            raise
        finally:
            if takes_sigterm:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
