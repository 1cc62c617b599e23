"""The scorers, which measure trained models. No other package reads a target domain.

`scorer.py` says what a scorer is, and how to add one.
"""
