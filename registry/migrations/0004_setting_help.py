"""Plainer help texts, and choices that are looked up at run time. No column changes."""

import functools

import django.core.validators
from django.db import migrations, models

import registry.models.columns


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0003_revoked_keys"),
    ]

    operations = [
        migrations.AlterField(
            model_name="apikey",
            name="requests_per_minute",
            field=models.PositiveIntegerField(
                default=0,
                help_text="Limits inference requests, on each replica separately. 0 means no limit.",
                validators=[django.core.validators.MaxValueValidator(2147483647)],
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="progress",
            field=models.FloatField(
                help_text="The step's progress from 0 to 1, if known.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="step",
            field=models.TextField(blank=True, help_text="What the job is doing now."),
        ),
        migrations.AlterField(
            model_name="model",
            name="batch_size",
            field=models.CharField(
                blank=True,
                help_text="Replaces the batch axis of each input that the shape setting leaves out: 8, 1:8, or -1 for any size. Use -1 to let a model exported for one row be batched.",
                max_length=30,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="batch_wait_ms",
            field=models.FloatField(
                default=0.0,
                help_text="How long a request may wait for others to join its batch. 0 never waits.",
                verbose_name="batch wait (ms)",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="best_of_limit",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The most beams that a request may ask for. 0 uses the server's own limit.",
                verbose_name="best_of limit",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="cache_size",
            field=models.PositiveIntegerField(
                default=0,
                help_text="0 lets the cache grow as needed.",
                verbose_name="KV cache (GB)",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="context_length",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The most tokens in a text, or in a prompt and its answer together. 0 uses the model's own limit.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="dynamic_batching",
            field=models.BooleanField(
                default=True,
                help_text="Run waiting requests as one batch, if the check finds that rows do not affect each other.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="idle_sequence_cleanup",
            field=models.BooleanField(
                default=True,
                help_text="Drop a sequence that gets no request between two clean-ups, which are five minutes apart by default.",
                verbose_name="drop idle sequences",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="keep_previous",
            field=models.BooleanField(
                default=False,
                help_text="Keep the previous version loaded, so that a rollback takes effect at once.",
                verbose_name="keep the previous version warm",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="kind",
            field=models.CharField(
                blank=True,
                choices=functools.partial(registry.models.columns.choices_of, "kind"),
                help_text="What the model does. This decides which routes it answers.",
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="layout",
            field=models.JSONField(
                blank=True,
                help_text='NHWC:NCHW lets clients send NHWC to an NCHW model. Write {"name": "NHWC:NCHW"} for several tensors.',
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="load_on_demand",
            field=models.BooleanField(
                default=False,
                help_text="Load the model on its first request, and unload it when it is idle or when another model needs the memory.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="low_latency_transformation",
            field=models.BooleanField(
                default=False,
                help_text="Turn the hidden inputs of an LSTM or a loop into state that the server keeps.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_allowed_chunks",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The most passages that a request's documents may be cut into (max_allowed_chunks). 0 uses the server's own limit.",
                verbose_name="max passages",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_ngram_size",
            field=models.PositiveIntegerField(
                default=3,
                help_text="Prompt lookup searches the earlier text for up to this many of the latest tokens (max_ngram_size).",
                verbose_name="tokens to match",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_num_batched_tokens",
            field=models.PositiveIntegerField(
                default=256,
                help_text="A higher number reads long prompts faster, and a lower one keeps running streams smoother (max_num_batched_tokens).",
                verbose_name="tokens per step",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_num_seqs",
            field=models.PositiveIntegerField(
                default=256,
                help_text="How many answers are generated at once (max_num_seqs). Further requests wait.",
                verbose_name="max sequences",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_prompt_len",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The most tokens in a prompt on an NPU (max_prompt_len). 0 means 1,024.",
                verbose_name="NPU prompt limit",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_queue_size",
            field=models.PositiveIntegerField(
                default=512,
                help_text="How many requests may wait for a slot. Further requests get 429.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_sequence_number",
            field=models.PositiveIntegerField(
                default=500,
                help_text="A request that would open more sequences than this gets 503 (max_sequence_number).",
                verbose_name="max open sequences",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="max_tokens_limit",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The most tokens that a request may ask for. With 0, only the context length limits them.",
                verbose_name="max_tokens limit",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="mean",
            field=models.CharField(
                blank=True,
                help_text="Subtracted from the input: one number, or one for each channel, as in [123.675,116.28,103.53].",
                max_length=100000,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="nireq",
            field=models.PositiveIntegerField(
                default=0,
                help_text="How many inferences run at once (nireq). 0 uses the number that the device recommends.",
                verbose_name="infer slots",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="normalize_embeddings",
            field=models.BooleanField(
                blank=True, help_text="Scale each embedding to length 1.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="pooling",
            field=models.CharField(
                blank=True,
                choices=functools.partial(registry.models.columns.choices_of, "pooling"),
                help_text="How the vectors of a text's tokens are combined into one embedding.",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="prompt_lookup",
            field=models.BooleanField(
                default=False,
                help_text="Guess the next tokens by searching the text so far. This speeds up answers that copy from the prompt, and slows down other answers.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="reasoning_parser",
            field=models.CharField(
                blank=True,
                choices=functools.partial(registry.models.columns.choices_of, "reasoning_parser"),
                help_text="qwen3 returns the text between think tags as reasoning; none leaves it in the content.",
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="require_promotion",
            field=models.BooleanField(
                default=False,
                help_text="Until a new version is promoted, it answers only requests that name it.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="scale",
            field=models.CharField(
                blank=True,
                help_text="After the mean is subtracted, the input is divided by this: 255, or [58.395,57.12,57.375].",
                max_length=100000,
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="stateful",
            field=models.BooleanField(
                default=False,
                help_text="Keep the model's state between the requests of a sequence.",
            ),
        ),
        migrations.AlterField(
            model_name="model",
            name="tool_parser",
            field=models.CharField(
                blank=True,
                choices=functools.partial(registry.models.columns.choices_of, "tool_parser"),
                help_text="The format in which the model writes tool calls. Qwen's format is hermes3.",
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="release",
            name="versions",
            field=models.JSONField(
                help_text="Each version's weight. Empty if no version answered."
            ),
        ),
        migrations.AlterField(
            model_name="replica",
            name="devices",
            field=models.JSONField(default=dict, help_text="Each device, with its product name."),
        ),
        migrations.AlterField(
            model_name="worker",
            name="devices",
            field=models.JSONField(default=dict, help_text="Each device, with its product name."),
        ),
    ]
