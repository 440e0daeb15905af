"""The admin pages. Importing these modules registers them."""

from registry.admin import history, jobs, keys, machines, models, people, versions

__all__ = ["history", "jobs", "keys", "machines", "models", "people", "versions"]
