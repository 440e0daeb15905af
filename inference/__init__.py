"""Serves what the registry holds: the engine, its protocols, and the jobs that check models."""

import inference.kinds  # noqa: F401  Registers the kinds, for the engine and for the registry.
