"""What an analyst reads from a fit, and the methods that build on one."""
