"""Missing cells, predicted by probabilistic PCA of the known ones.

filling.py      imputing: it chooses the units, and predicts
choice.py       the number of components, for that and for any fit, by cross-validation
complete.py     its errors for a table without gaps, which needs no model of them
sample.py       enough of a table for that choice, in the units of its fit
held_out.py     folds of hidden cells
units.py        the columns' means and deviations, and the units that a model works in
search.py       a rough model with k components
residuals.py    the principal components of what a model leaves
rounds.py       variational Bayes, which settles a model
stopping.py     when it has settled
model.py        the model, and its predictions
regression.py   the small regressions that a round consists of
cells.py        the known cells, read a slab at a time
progress.py     a line on the terminal during a long job
"""
