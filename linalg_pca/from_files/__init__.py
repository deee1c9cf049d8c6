"""Fits, scores and reports of table files, which are read in batches."""
