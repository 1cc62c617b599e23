"""What the Snakefile calls: a launch, its jobs, and the worker that does them."""
