"""Run a command in a process from a fork server, which spares each one seconds of imports.

A launch that is started like this forks its jobs from the same server. So that the real start-up
is tested too, `helpers.command` starts a new interpreter when it is given `env` or `cwd`.
"""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from multiprocessing import forkserver

PRELOADED = [
    "epidg.workflow.process.preload",
    "epidg.workflow.controller",
    "epidg.cli.main",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "scipy.stats",
    "snakemake.workflow",
    "torchvision",
]


def run_module(module, arguments):
    """Do as `python -m module`, and return the exit status and all that was printed."""
    multiprocessing.set_forkserver_preload(PRELOADED)
    with tempfile.NamedTemporaryFile("r") as said:
        process = multiprocessing.get_context("forkserver").Process(
            target=_main, args=(module, list(map(str, arguments)), dict(os.environ), said.name)
        )
        process.start()
        process.join(600)
        process.kill()
        return process.exitcode, said.read()


def _main(module, arguments, environment, output):
    with open(output, "a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    os.environ.clear()
    os.environ.update(environment)
    forkserver.ensure_running = forkserver._forkserver.ensure_running = lambda: None
    sys.argv[1:], sys.path[:0] = arguments, [os.getcwd()]
    atexit._clear()
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # which multiprocessing would skip
