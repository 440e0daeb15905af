"""From a model's files to a compiled graph."""
