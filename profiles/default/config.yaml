# Snakemake applies this to every start in this folder.

# The controller holds a lock of its own, which dies with it, so --unlock is never needed.
nolock: true
rerun-incomplete: true
# Fingerprints and records decide what runs. Snakemake's provenance does not travel with a project.
rerun-triggers: mtime
keep-going: true
scheduler: greedy
# epidg reports the progress and the failures itself.
quiet: [rules, progress, host, reason]
