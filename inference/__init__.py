"""Serves what the registry holds: the engine, its protocols, and the jobs that warm models."""
