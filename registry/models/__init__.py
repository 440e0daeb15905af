from registry.models.config_file import ConfigFile
from registry.models.history import AuditEntry, Revision
from registry.models.job import Job
from registry.models.key import ApiKey, RevokedKey
from registry.models.login import LoginAttempts
from registry.models.model import Model
from registry.models.processes import Replica, Worker
from registry.models.release import Release
from registry.models.secret import SecretKey
from registry.models.traffic import Traffic
from registry.models.tuning import Tuning
from registry.models.version import Version

__all__ = [
    "ApiKey",
    "AuditEntry",
    "ConfigFile",
    "Job",
    "LoginAttempts",
    "Model",
    "Release",
    "Replica",
    "Revision",
    "RevokedKey",
    "SecretKey",
    "Traffic",
    "Tuning",
    "Version",
    "Worker",
]
