"""Get a benchmark's files, unpack them, and find them on disk."""
