"""A finished fit, and what is done with it: scores, residuals, likelihoods and the summary."""
