import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0008_quality"),
    ]

    operations = [
        migrations.CreateModel(
            name="Optimization",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="optimization",
                        serialize=False,
                        to="registry.job",
                    ),
                ),
                ("test_set", models.CharField(blank=True, max_length=100)),
                ("max_drop", models.FloatField()),
                ("min_speedup", models.FloatField()),
                ("stored_findings", models.JSONField(null=True)),
                ("version", models.PositiveBigIntegerField(null=True)),
            ],
            options={
                "ordering": ["-job_id"],
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="version",
            name="optimized_from",
            field=models.PositiveBigIntegerField(null=True),
        ),
    ]
