"""The commands that add, show, change and release models."""
