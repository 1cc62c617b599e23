"""What a launch on a Slurm cluster needs."""
