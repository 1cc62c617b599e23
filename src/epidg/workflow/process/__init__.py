"""Run each job's work in a fresh process."""
