"""`pca_stack`: many small tables in one call, each in a vector lane of its own.

Start at `call`, and then read `lanes`, which takes a `pack` of tables through the same steps as
`pca`: `first_pass`, `solve`, and `second_pass` where a variance is in doubt. The passes read the
tables in `tiles`, from any `strided` view. A table that the lanes do not settle goes to `pca`, in
`one_by_one`.
"""
