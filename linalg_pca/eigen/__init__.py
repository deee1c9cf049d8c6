"""The tuned eigensolvers: a matrix in, eigenpairs out. For `eigh`, start reading at `full`.

These terms are used throughout:

ε                   the spacing of float64 at 1, which is 2.2e-16
graded              A = DHD, where H has entries of like size, and the diagonal D has entries that
                    differ widely, as with mixed units
scale of row i      √|a_ii|. `decades` is how many powers of ten those scales span.
κ                   the condition number of A once it is scaled to a unit diagonal
relative accuracy   an error of about n·ε·κ·|λ| in each eigenvalue λ, however small. A method with
                    an error of ε‖A‖ can lose every digit of a graded matrix's small eigenvalues.
Jacobi's test       |a_pq| ≤ tolerance·√|a_pp·a_qq|, which says that p and q need no rotation
stack, place        an array of matrices, and the index of one matrix in it
lane                one of the W numbers in a SIMD register
task                one part of a job that `parallel_for` shares among the threads
"""
