from django.core.validators import MaxValueValidator
from django.db import models
from django.utils import timezone

from registry.contract.names import no_such_model
from registry.contract.specs import Grant
from registry.models.model import Model

_NAMED_MODELS = 5


class ApiKey(models.Model):
    """A bearer key. Only its digest is stored, so it can be shown once and never again."""

    name = models.CharField(max_length=100, help_text="Who or what uses this key.")
    scopes = models.JSONField()
    expires_at = models.DateTimeField("expires", null=True, blank=True)
    requests_per_minute = models.PositiveIntegerField(
        default=0,
        validators=[MaxValueValidator(2**31 - 1)],
        help_text="Limits inference requests, on each replica separately. 0 means no limit.",
    )
    # Names instead of foreign keys: deleting a key's only model must not open all models to it.
    model_names = models.JSONField("models", default=list, blank=True)
    requests = models.BigIntegerField(default=0, editable=False)
    tokens = models.BigIntegerField(default=0, editable=False)
    last_used_at = models.DateTimeField("last used", null=True, editable=False)
    prefix = models.CharField("starts with", max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    # The digest of the admin form that created the key, to recognize a repeated submission.
    submission = models.CharField(max_length=64, db_default="", editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)
    created_by = models.CharField(max_length=200, editable=False)

    class Meta:
        verbose_name = "API key"
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def warning(self) -> str:
        """Names the key's models that do not exist. That is allowed, for a model's first upload."""
        if not self.model_names:
            return ""
        existing = set(Model.objects.values_list("name", flat=True))
        missing = [name for name in self.model_names if name not in existing]
        sentences = [no_such_model(name, existing) for name in missing[:_NAMED_MODELS]]
        if len(missing) > _NAMED_MODELS:
            sentences.append(f"Of its models, {len(missing)} do not exist.")
        return " ".join(sentences)

    @property
    def grant(self) -> Grant:
        return Grant(
            key_id=self.pk,
            scopes=frozenset(self.scopes),
            models=frozenset(self.model_names),
            expires=self.expires_at.timestamp() if self.expires_at else 0.0,
            requests_per_minute=self.requests_per_minute,
        )


class RevokedKey(models.Model):
    """A revoked key's digest, kept so that the key is refused even where no key is needed."""

    digest = models.CharField(max_length=64, unique=True)
    submission = models.CharField(max_length=64, default="")

    def __str__(self) -> str:
        return f"Revoked key {self.pk}"
