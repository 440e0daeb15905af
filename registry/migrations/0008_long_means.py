from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0007_tunings"),
    ]

    operations = [
        migrations.AlterField(
            model_name="model",
            name="mean",
            field=models.CharField(
                blank=True,
                help_text="Taken from the input: one number, or one for each channel, as in [123.675,116.28,103.53].",
                max_length=100000,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="scale",
            field=models.CharField(
                blank=True,
                help_text="The input is then divided by this: 255, or [58.395,57.12,57.375].",
                max_length=100000,
            ),
        ),
    ]
