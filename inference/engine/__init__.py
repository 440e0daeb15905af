"""Loads and runs models. It knows specs and snapshots, and nothing of Django or HTTP."""
