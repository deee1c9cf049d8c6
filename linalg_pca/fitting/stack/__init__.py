"""`pca_stack`: many small tables in one call, each in a vector lane of its own.

Start at the function `pca_stack`. Then read lanes.py, which takes a pack of tables (pack.py)
through the steps of `pca`: first_pass.py, solve.py, and second_pass.py if a variance is unresolved.
Both passes read the rows through tiles.py. one_by_one.py gives any remaining table to `pca`.
"""
