"""The weight, mean and scatter of some rows, in a form that merges.

mergeable.py    `Moments`, which users see: a factor and a backlog
factor.py       rows that have been reduced to a mean and a square root of their scatter
backlog.py      rows that wait as they came, while that takes less memory
streams.py      the order in which the blocks of a source are merged
"""
