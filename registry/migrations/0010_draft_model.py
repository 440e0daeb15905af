from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0009_optimizations"),
    ]

    operations = [
        migrations.AddField(
            model_name="model",
            name="draft_device",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="CPU, GPU or GPU.1. If empty, the draft model runs on this model's device.",
                max_length=100,
            ),
        ),
        migrations.AddField(
            model_name="model",
            name="draft_model",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The name of a much smaller language model with the same vocabulary. It guesses the next tokens of a greedy answer that runs alone, which then comes sooner.",
                max_length=1000,
            ),
        ),
        migrations.AddField(
            model_name="model",
            name="draft_tokens",
            field=models.PositiveIntegerField(
                db_default=2,
                default=2,
                help_text="How many tokens the draft model guesses in a step. With 0, it is not loaded.",
                verbose_name="draft length",
            ),
        ),
    ]
