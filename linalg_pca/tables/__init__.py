"""Any kind of table as one `Table`, and what a fit needs to know of its rows."""
