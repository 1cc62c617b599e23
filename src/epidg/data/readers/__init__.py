"""Read a user's folders, tables and arrays as samples, grouped by domain."""
