"""Table files and saved models."""
