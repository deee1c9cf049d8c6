"""Predicting the gaps (NaN cells) of a table from its known cells, by probabilistic PCA.

`impute` and ``pca(missing="impute")`` both call `filling.imputed`, which takes four steps:

1. Choose k, the most components to use. It is the caller's count, if that is under min(N − 1, d).
   For any other request, such as a fraction or None, k is chosen by cross-validation.
2. Fill the constant columns, and split the rest into groups, so that no row has known cells in two
   of them. Centre and scale each group, so that its variances average 1.
3. Fit the model x = μ + Wz + noise to the known cells, where z holds a row's k scores.
4. Write μ + W·E[z | the row's known cells] into each row's gaps.

The model is then discarded. A new row's gaps get their conditional mean under a second model, made
from the finished fit's axes and variances: see fit/incomplete.py. So a training row may be filled
differently when it is scored.

filling.py             the four steps
cells.py               the known cells, with their columns' means and scales (step 2)
model.py               the model, and its predictions (step 4)
initial_model.py       a starting point for the iteration (step 3)
variational_bayes.py   the iteration that fits the model (step 3)
cross_validation.py    k by cross-validation (step 1, and ``n_components="cv"`` of any fit)
held_out.py            the errors that cross-validation compares
sample.py              the part of a large table that is cross-validated
progress.py            a line on the terminal during a long job
"""
