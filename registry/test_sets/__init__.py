"""Reads the files that people have as test sets, and fits their examples to a model."""
