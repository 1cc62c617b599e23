"""A study's tables: their cells, their captions and their file formats."""
