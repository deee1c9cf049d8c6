"""Fits, scores and reports of table files, which are streamed and never held whole."""
