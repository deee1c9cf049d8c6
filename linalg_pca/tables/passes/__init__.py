"""Passes over a table that is centred and scaled as it is read."""
