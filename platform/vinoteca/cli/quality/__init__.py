"""The commands that have a worker measure a model."""
