"""Checks of a study: of its data, its methods and its results, and an estimate of its cost."""
