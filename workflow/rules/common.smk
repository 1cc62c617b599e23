from functools import partial

from epidg.workflow import engine
from epidg.workflow.launch import Launch

# It knows each study's plan. A rule asks it for inputs and resources, and has it run the job.
launch = Launch(workflow, config)

# Every name holds a fingerprint of all that the file depends on. So a changed setting asks for
# other files, and what exists is never out of date.
HASH = "[0-9a-f]{12}"
RUN = "{method}/{sources}/seed{seed}-{hash}"
STORE = "{dataset}/{domain}-{hash}"
