"""Making a fit. The folder `fit` holds the result, and what uses it.

Start at `fit_rows` in pca.py, which takes the five steps: read, form, solve, refine and cut.
"""
