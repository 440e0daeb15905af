from django.apps import AppConfig


class VinotecaConfig(AppConfig):
    name = "vinoteca"

    def ready(self) -> None:
        # The registry sends jobs through Celery's current application, which this sets.
        import vinoteca.celery  # noqa: F401
