"""Read datasets, store each domain as a memory-mapped array, and draw splits and batches."""
