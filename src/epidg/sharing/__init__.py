"""Sharing runs through DVC: a pointer for each model, and summaries for `dvc metrics`."""
