"""The admin pages. Importing these modules registers them."""

from registry.admin import history, jobs, keys, machines, people
from registry.admin.model_pages import models, versions
from registry.admin.quality import request_log, webhook

__all__ = [
    "history",
    "jobs",
    "keys",
    "machines",
    "models",
    "people",
    "request_log",
    "versions",
    "webhook",
]
