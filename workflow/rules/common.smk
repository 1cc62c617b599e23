import gc

from epidg.workflow.process import fork_server

fork_server.prepare(at_once=workflow.is_main_process)  # before the slow imports below
gc.disable()  # imports make no garbage, and searching for it takes a fifth of their time

from epidg.checks.estimate.before_launch import announce_cost
from epidg.workflow.controller import Controller
from epidg.workflow.launch import Launch
from epidg.workflow.rules.data import Download, Features, Prepare, Pretrained, Pull
from epidg.workflow.rules.evaluate import Evaluate
from epidg.workflow.rules.probe import Probe
from epidg.workflow.rules.report import Page, Table, Targets
from epidg.workflow.rules.train import Train

gc.freeze()
gc.enable()

launch = Launch(workflow, config)  # each study's plan, and what is left of it
controller = Controller(launch, announce_cost)  # it starts and ends the launch

# Each rule has a class, which gives its inputs, its resources and its work.
download, pull, pretrained = Download(launch), Pull(launch), Pretrained(launch)
prepare, features = Prepare(launch), Features(launch)
train, evaluate = Train(launch), Evaluate(launch)
table, page, targets = Table(launch), Page(launch), Targets(launch)
probe_cpu, probe_gpu = Probe(launch, "cpu"), Probe(launch, "gpu")

# Every name holds a fingerprint of all that the file depends on. So a changed setting asks for
# other files, and what exists is never out of date.
HASH = "[0-9a-f]{12}"
RUN = "{method}/{sources}/seed{seed}-{hash}"
STORE = "{dataset}/{domain}-{hash}"
FLAGS = str(launch.folder.flags)  # the outputs of jobs that make no file of their own
