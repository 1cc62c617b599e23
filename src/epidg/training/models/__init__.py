"""A trained model, and the file that it is saved in."""
