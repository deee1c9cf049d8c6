"""From a table to its components: choose a route, solve, refine, cut."""
