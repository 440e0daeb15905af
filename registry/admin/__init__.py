"""The admin pages. Importing these modules registers them."""

from registry.admin import history, jobs, keys, machines, people
from registry.admin.model_pages import models, versions

__all__ = ["history", "jobs", "keys", "machines", "models", "people", "versions"]
