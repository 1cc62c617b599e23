"""Scoring a trained model. This is the only part that reads a target domain."""
