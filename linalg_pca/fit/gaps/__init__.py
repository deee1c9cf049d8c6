"""Missing cells, predicted by probabilistic PCA of the known ones.

filling.py      the way in: it chooses the units and the number of components, and predicts
held_out.py     cross-validation, for those choices
search.py       a rough model with k components
rounds.py       variational Bayes, which settles a model
model.py        the model, and its predictions
regression.py   the small regressions that a round consists of
"""
