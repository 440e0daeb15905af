"""A run's figures, and their tables and chart."""
