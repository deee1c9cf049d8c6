"""Table files and saved models.

A table file is read in these steps, which `table` and `stream` join:

    paths       finds the files that a name stands for
    formats/    opens each one as an `OpenFile`; a new file format goes here
    parts       reads them in turn, and sees that their columns agree
    layout/     finds the header and the rows of data, in formats that do not declare them
    columns/    decides what each column is, and turns the measurements into numbers
    transposed/ turns a table that has its variables in rows

`cells` says what one cell of text means, and `options` holds what the user can override.
"""
