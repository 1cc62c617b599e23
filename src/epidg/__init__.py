"""A domain generalization pipeline, from raw downloads to finished tables."""

__version__ = "0.1.0"
