"""Sources -> samples -> one memory-mapped store per domain -> splits -> batches."""
