from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0011_provenance"),
    ]

    operations = [
        migrations.AddField(
            model_name="replica",
            name="loop_load",
            field=models.FloatField(
                db_default=0,
                default=0,
                help_text="The share of one core that its event loop takes.",
            ),
        ),
    ]
