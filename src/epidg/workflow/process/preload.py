"""What the fork server does before its first fork. Nothing else may import this module."""

import gc
import importlib
import os
import signal

from epidg.core.threads import wait_briefly

# The jobs handle these signals. If the server died of one, the launch would lose track of the jobs.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)

# A forked process can use neither the threads nor the CUDA of its parent, so none may start here.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

wait_briefly()

gc.disable()  # the imports make no garbage, and searching for it takes a fifth of their time
importlib.import_module("epidg.training.devices").use_huge_pages()  # before the first tensor
for module in (
    "epidg.workflow.process.worker",
    "epidg.workflow.launch_stages",
    "torch._dynamo",  # every optimiser imports it
    "pyarrow.parquet",
    "epidg.report.outputs",
    "epidg.report.html.page",
    "snakemake.cli",  # multiprocessing runs the imports of the `snakemake` script in each job
):
    importlib.import_module(module)
gc.freeze()
gc.enable()
