from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("registry", "0007_tunings")]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="state",
            field=models.CharField(
                choices=[
                    ("queued", "Queued"),
                    ("running", "Running"),
                    ("succeeded", "Succeeded"),
                    ("failed", "Failed"),
                    ("stopped", "Stopped"),
                ],
                db_index=True,
                default="queued",
                max_length=10,
            ),
        ),
    ]
