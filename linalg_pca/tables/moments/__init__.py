"""The weight, mean and scatter of some rows, in a form that merges."""
