"""Parse the formats of tables and arrays, before any column has a role."""
