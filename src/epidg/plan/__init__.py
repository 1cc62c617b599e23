"""The runs and scores that follow from a study, each named by a fingerprint."""
