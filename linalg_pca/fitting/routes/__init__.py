"""The routes from a centred N x d table Z to its components, and the choice among them.

covariance.py   solve the d x d matrix ZᵀZ, which comes from the same pass that finds the mean
rough.py        do that with a ZᵀZ that is multiplied in float32, and then tested or corrected
gram.py         solve the N x N matrix ZZᵀ, when there are more columns than rows
products.py     form neither, and multiply vectors by Z and Zᵀ

A matrix is solved whole by Jacobi's method, or for its leading pairs by Lanczos iteration
(lanczos.py), which users ask for as solver="power". Products are always solved by Lanczos.

plan.py lists the routes that suit a job, cheapest first, by the estimates in costs.py.
decompose.py tries them in turn. A new route needs a file here, its cost, a place in
`plan_routes`, and a case in `_follow` of decompose.py.
"""
