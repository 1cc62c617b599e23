"""From a user's folders, tables and arrays to samples by domain."""
