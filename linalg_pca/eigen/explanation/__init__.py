"""`explain`: what a tuned solver did with one matrix. Start at `call`.

The solvers leave a note after each step: see `eigen.notes`. A `Recorder` times the steps, and its
subclasses in `eigh` and `lanczos` put them into words. They decide nothing: every route and
reason that they give follows from a note. `result` holds the outcome, and prints it.
"""
