"""Revoked keys are remembered, so that they are refused where no key is needed."""

from django.db import migrations, models

from registry import job_types


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0002_releases_and_versions"),
    ]

    operations = [
        migrations.CreateModel(
            name="RevokedKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("submission", models.CharField(default="", max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name="apikey",
            name="submission",
            field=models.CharField(db_default="", editable=False, max_length=64),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=job_types.choices,
                default="warm",
                max_length=10,
            ),
        ),
    ]
