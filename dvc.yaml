# Snakemake decides what is left to do, so the stage always runs. It declares no outputs: DVC
# deletes a stage's outputs before running it, and finished runs must never be lost.
stages:
  studies:
    cmd: epidg run
    always_changed: true
