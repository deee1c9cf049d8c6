"""`pca_stack`: many small tables in one call, each in a vector lane of its own.

Start at the function `pca_stack`. Then read lanes.py, which takes a pack of tables (pack.py)
through the steps of `pca`: a first pass, a solve, and a second pass if a variance is unresolved.
passes.py reads the rows through tiles.py. Wider tables take the same steps in batches.py, with one
table to a task. one_by_one.py gives any remaining table to `pca`.
"""
