"""A finished fit, and what is done with it: scores, residuals and the summary."""
