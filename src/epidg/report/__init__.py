"""Tables, figures and the page, from the records alone: no weights and no data."""
