from django.core.management.utils import get_random_secret_key
from django.db import models


class SecretKey(models.Model):
    """One row, with Django's SECRET_KEY. All replicas share it, so a login is valid on each."""

    value = models.CharField(max_length=100)

    def __str__(self) -> str:
        return "Secret key"

    @classmethod
    def current(cls) -> str:
        return cls.objects.get_or_create(pk=1, defaults={"value": get_random_secret_key})[0].value
