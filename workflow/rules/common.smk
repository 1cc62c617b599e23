import gc

from epidg.workflow import fork_server

fork_server.start()  # first, so that it loads PyTorch while the imports below do
gc.disable()  # imports make no garbage, and searching for it takes a fifth of their time

from epidg.runs import stages
from epidg.workflow import stages as launch_stages
from epidg.workflow.controller import Controller
from epidg.workflow.demands import Demands, resources_of, threads_of
from epidg.workflow.executor import Executor
from epidg.workflow.inputs import Inputs
from epidg.workflow.launch import Launch
from epidg.workflow.reports import Task
from epidg.workflow.tasks import Tasks

gc.freeze()
gc.enable()

launch = Launch(workflow, config)  # each study's plan, and what is left of it
inputs, demands, tasks = Inputs(launch), Demands(launch), Tasks(launch)
executor = Executor(launch.folder)
controller = Controller(launch, executor)  # it starts and ends the launch

# Every name holds a fingerprint of all that the file depends on. So a changed setting asks for
# other files, and what exists is never out of date.
HASH = "[0-9a-f]{12}"
RUN = "{method}/{sources}/seed{seed}-{hash}"
STORE = "{dataset}/{domain}-{hash}"
FLAGS = str(launch.folder.flags)  # they are new in each launch
