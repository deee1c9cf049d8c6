"""Running a user's solver in a child process, and timing and ranking solvers side by side."""
