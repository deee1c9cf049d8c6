"""A table with a variable in each row and a sample in each column, such as genes by patients.

The file is opened as any other, so its rows and columns keep those names here and in messages.

    samples   which columns are samples, and which only annotate the rows
    reading   all the rows in memory, those of words apart from those of numbers
    naming    a distinct name for each row, from the annotations
    stream    each row's role, and the turned table
"""
