import sys

from celery import Celery

_path = list(sys.path)
app = Celery("vinoteca", include=["inference.tasks"])
# Celery puts the current folder first on the path, where a user's inference.py would hide ours.
sys.path[:] = _path

app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
