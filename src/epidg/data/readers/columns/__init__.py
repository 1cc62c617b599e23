"""Decide what each column of a table is: a label, a domain, a group, a feature or a leak."""
