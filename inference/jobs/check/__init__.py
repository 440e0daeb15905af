"""The check, which decides whether a version may serve."""
