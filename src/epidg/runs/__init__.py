"""Study files, the plans made from them, and the records of what has run."""
