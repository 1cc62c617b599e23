"""Feature files and tables, whatever their format, as rows with labels."""
