from django.apps import AppConfig
from django.db.models.signals import post_migrate

from registry.roles import provide_groups


class RegistryConfig(AppConfig):
    name = "registry"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        post_migrate.connect(provide_groups, sender=self)
