from django.core.management.utils import get_random_secret_key
from django.db import models


class SecretKey(models.Model):
    """One row: Django's SECRET_KEY. Kept here, it makes a login hold on every replica."""

    value = models.CharField(max_length=100)

    def __str__(self) -> str:
        return "Secret key"

    @classmethod
    def current(cls) -> str:
        return cls.objects.get_or_create(pk=1, defaults={"value": get_random_secret_key})[0].value
