"""The optimization, which makes a faster version of a model with NNCF."""
