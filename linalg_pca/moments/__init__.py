"""The weight, mean and scatter of some rows, in a form that merges.

mergeable.py    `Moments`, which users see: a factor and a backlog
factor.py       rows that have been reduced to a mean and a square root of their scatter
gappy.py        the same for rows whose gaps are to hold the columns' means
stored_rows.py  rows that are not yet reduced, and a sample of the rows if one is asked for
streams.py      the order in which the blocks of a source are merged
"""
