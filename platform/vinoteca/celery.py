from celery import Celery

app = Celery("vinoteca", include=["inference.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
