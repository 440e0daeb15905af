from registry.models.config_file import ConfigFile
from registry.models.evaluation import Evaluation, StoredExample, TestSet
from registry.models.history import AuditEntry, Revision
from registry.models.job import Job
from registry.models.key import ApiKey, RevokedKey
from registry.models.login import LoginAttempts
from registry.models.model import Model
from registry.models.optimization import Optimization
from registry.models.processes import Replica, Worker
from registry.models.release import Release
from registry.models.request_log import LoggedRequest
from registry.models.rollout import Rollout, Shadow
from registry.models.secret import SecretKey
from registry.models.traffic import Traffic
from registry.models.tuning import Tuning
from registry.models.version import Version
from registry.models.webhook import Webhook, WebhookEvent

__all__ = [
    "ApiKey",
    "AuditEntry",
    "ConfigFile",
    "Evaluation",
    "Job",
    "LoggedRequest",
    "LoginAttempts",
    "Model",
    "Optimization",
    "Release",
    "Replica",
    "Revision",
    "RevokedKey",
    "Rollout",
    "SecretKey",
    "Shadow",
    "StoredExample",
    "TestSet",
    "Traffic",
    "Tuning",
    "Version",
    "Webhook",
    "WebhookEvent",
    "Worker",
]
