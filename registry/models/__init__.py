from registry.models.history import AuditEntry, Revision
from registry.models.job import Job
from registry.models.key import ApiKey
from registry.models.model import Model
from registry.models.processes import Replica, Worker
from registry.models.secret import SecretKey
from registry.models.version import Version

__all__ = [
    "ApiKey",
    "AuditEntry",
    "Job",
    "Model",
    "Replica",
    "Revision",
    "SecretKey",
    "Version",
    "Worker",
]
