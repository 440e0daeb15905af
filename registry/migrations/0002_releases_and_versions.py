"""Releases outlast their model. Versions record their import's options and what they call."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def name_releases(apps: Any, schema_editor: Any) -> None:
    names = apps.get_model("registry", "Model").objects.filter(pk=models.OuterRef("model_id"))
    apps.get_model("registry", "Release").objects.update(name=models.Subquery(names.values("name")))


def note_what_pipelines_call(apps: Any, schema_editor: Any) -> None:
    """A pipeline that passes its check has passed it with its models' latest releases."""
    releases = apps.get_model("registry", "Release").objects.order_by("-id")
    pipelines = apps.get_model("registry", "Version").objects.filter(stored_blueprint__isnull=False)
    for version in pipelines.filter(stored_findings__isnull=False):
        for node in version.stored_findings["pipeline"]["definition"]["nodes"]:
            release = releases.filter(name=node.get("model_name", "")).first()
            if release and release.versions and not node.get("version"):
                heaviest = max(release.versions, key=release.versions.get)
                version.passed_with[release.name] = int(heaviest)
        version.save(update_fields=["passed_with"])


class Migration(migrations.Migration):
    dependencies = [("registry", "0001_initial")]

    # New columns have defaults in the database, for old processes during a rolling upgrade.
    operations = [
        migrations.AddField(
            model_name="version", name="import_options", field=models.JSONField(null=True)
        ),
        migrations.AddField(
            model_name="version",
            name="passed_with",
            field=models.JSONField(default=dict, db_default={}),
        ),
        migrations.AddField(
            model_name="release",
            name="name",
            field=models.CharField(db_default="", max_length=200, verbose_name="model"),
        ),
        migrations.AlterField(
            model_name="release",
            name="model",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="releases",
                to="registry.model",
            ),
        ),
        # Last, since PostgreSQL cannot alter a table whose rows this transaction has changed.
        migrations.RunPython(name_releases, migrations.RunPython.noop),
        migrations.RunPython(note_what_pipelines_call, migrations.RunPython.noop),
    ]
