# How the Snakemake workflow catalogue shows this workflow.
usage:
  mandatory-flags:
    desc: First install epidg and its dependencies, with `conda env create --file environment.yml`.
  # All rules run in the one environment that Snakemake itself is in, so `--sdm` has nothing to do.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
