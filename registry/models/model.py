from django.core.validators import MaxValueValidator
from django.db import models

from registry import policy
from registry.contract import names, serving
from registry.contract.releases import Plan, plan
from registry.contract.serving import DEFAULTS, Settings
from registry.errors import BadSetting

LOADING = ("load_on_demand", "idle_unload_seconds", "unload_first")
RELEASING = ("model_version_policy", "require_promotion", "keep_previous")
SEQUENCES = (
    "stateful",
    "low_latency_transformation",
    "max_sequence_number",
    "idle_sequence_cleanup",
)
EDITABLE = ("description", "enabled", *RELEASING, *LOADING, *serving.FIELDS)
# The rest say how files are loaded and run, and a pipeline has none.
FOR_PIPELINES = ("description", "enabled", *RELEASING, "max_queue_size", "timeout_seconds")


def _choices(words: tuple[str, ...], empty: str) -> list[tuple[str, str]]:
    return [("", empty), *((word, word) for word in words)]


class Model(models.Model):
    """A name that clients call, and the settings requested for it.

    Each version keeps the last settings that it passed a check with; replicas load those.
    """

    name = models.CharField(
        max_length=names.MAX_LENGTH,
        unique=True,
        help_text="What clients call, such as resnet or team/resnet-50.",
    )
    description = models.TextField(blank=True)
    enabled = models.BooleanField(
        default=True, help_text="A disabled model keeps its versions and is unloaded."
    )
    model_version_policy = models.JSONField(
        "version policy", default=policy.default_policy, help_text="Which ready versions to load."
    )

    require_promotion = models.BooleanField(
        default=False,
        help_text="An upload answers only to its number, until somebody promotes it.",
    )
    keep_previous = models.BooleanField(
        "keep the previous version warm",
        default=False,
        help_text="Keep loaded what a rollback would return to, so that it takes no load.",
    )
    aliases = models.JSONField(default=dict, editable=False)
    past_defaults = models.JSONField(default=list, editable=False)  # Oldest first.
    been_live = models.JSONField(default=list, editable=False)  # Versions' numbers.
    pinned = models.JSONField(default=list, editable=False)  # The versions that pipelines need.

    file_fields = models.JSONField(default=list, editable=False)  # What the config file decides.
    base_path = models.TextField(blank=True, editable=False)
    file_parent = models.TextField(blank=True, editable=False)  # Whose subconfig lists it.
    file_problem = models.TextField(blank=True, editable=False)

    load_on_demand = models.BooleanField(
        default=False,
        help_text="Load it for its first request, and unload it when it is idle or when another "
        "model needs the memory.",
    )
    idle_unload_seconds = models.PositiveIntegerField(
        "unload when idle (s)",
        default=600,
        validators=[MaxValueValidator(2**31 - 1)],
        help_text="For a model that loads on demand. 0 keeps it until the memory is needed.",
    )
    unload_first = models.BooleanField(
        default=False,
        help_text="If the old and the new copy do not fit in memory together, unload the old one "
        "first. Requests wait meanwhile.",
    )

    target_device = models.CharField(
        "device",
        max_length=100,
        default=DEFAULTS.target_device,
        help_text="CPU, GPU, GPU.1, NPU, AUTO:GPU,CPU or HETERO:GPU,CPU.",
    )
    shape = models.JSONField(
        null=True,
        blank=True,
        help_text='Replaces the input\'s shape: (1,3,224,224), (-1,3,200:500,200:500), or {"name": '
        '"(1,128)"} for several inputs. -1 is any size.',
    )
    batch_size = models.CharField(
        max_length=30,
        blank=True,
        help_text="Replaces the batch axis of inputs that have no shape above: 8, 1:8, or -1 for "
        "any size. Use -1 to let a model exported for one row be batched.",
    )
    layout = models.JSONField(
        null=True,
        blank=True,
        help_text='NHWC:NCHW lets clients send NHWC to an NCHW model; {"name": "NHWC:NCHW"} for '
        "several tensors.",
    )
    nireq = models.PositiveIntegerField(
        "infer slots",
        default=DEFAULTS.nireq,
        help_text="Inferences that run at once (nireq). 0 takes the device's own advice.",
    )
    plugin_config = models.JSONField(
        default=dict,
        blank=True,
        help_text='OpenVINO properties, such as {"PERFORMANCE_HINT": "THROUGHPUT"}.',
    )
    allow_cache = models.BooleanField(
        "compile cache",
        default=DEFAULTS.allow_cache,
        help_text="Keep the compiled model on disk, so that it loads sooner (allow_cache).",
    )

    precision = models.CharField(
        max_length=30,
        blank=True,
        help_text="uint8:fp32 lets clients send UINT8 to an FP32 input.",
    )
    color_format = models.CharField(
        "colour format",
        max_length=30,
        blank=True,
        help_text="BGR:RGB lets clients send BGR to an RGB model. JPEG and PNG decode to BGR.",
    )
    mean = models.CharField(
        max_length=100_000,
        blank=True,
        help_text="Taken from the input: one number, or one for each channel, as in "
        "[123.675,116.28,103.53].",
    )
    scale = models.CharField(
        max_length=100_000,
        blank=True,
        help_text="The input is then divided by this: 255, or [58.395,57.12,57.375].",
    )

    stateful = models.BooleanField(
        default=DEFAULTS.stateful,
        help_text="Keep the model's memory between the requests of a sequence.",
    )
    low_latency_transformation = models.BooleanField(
        default=DEFAULTS.low_latency_transformation,
        help_text="Turn an LSTM's or a loop's hidden inputs into such memory.",
    )
    max_sequence_number = models.PositiveIntegerField(
        "max open sequences",
        default=DEFAULTS.max_sequence_number,
        help_text="Starting a further one gets 503 (max_sequence_number).",
    )
    idle_sequence_cleanup = models.BooleanField(
        "drop idle sequences",
        default=DEFAULTS.idle_sequence_cleanup,
        help_text="Drop a sequence that has no request between two scans, which are five minutes "
        "apart by default.",
    )

    dynamic_batching = models.BooleanField(
        default=DEFAULTS.dynamic_batching,
        help_text="Run waiting requests together, if the check finds the rows independent.",
    )
    max_batch_size = models.PositiveIntegerField(
        default=DEFAULTS.max_batch_size, help_text="The most rows to join into one batch."
    )
    batch_wait_ms = models.FloatField(
        "batch wait (ms)",
        default=DEFAULTS.batch_wait_ms,
        help_text="How long a request may wait for others to join it. 0 never waits.",
    )
    max_queue_size = models.PositiveIntegerField(
        default=DEFAULTS.max_queue_size,
        help_text="Requests that may wait for a slot. Further ones get 429.",
    )
    timeout_seconds = models.FloatField(
        "timeout (s)",
        default=DEFAULTS.timeout_seconds,
        help_text="A request that has waited and run for this long gets 504. For text generation, "
        "only the wait for a slot counts.",
    )

    kind = models.CharField(
        max_length=20,
        blank=True,
        choices=_choices(serving.KINDS, "Detect from the files"),
        help_text="Which routes the model answers.",
    )
    context_length = models.PositiveIntegerField(
        default=DEFAULTS.context_length,
        help_text="The most tokens in a text, or in a prompt and its answer together. 0 takes the "
        "model's own limit.",
    )

    chat_template = models.TextField(
        blank=True, help_text="A Jinja template to use instead of the model's own."
    )
    tool_parser = models.CharField(
        max_length=20,
        blank=True,
        choices=_choices(serving.TOOL_PARSERS, "Detect from the template"),
        help_text="How the model writes tool calls. Qwen's format is hermes3.",
    )
    reasoning_parser = models.CharField(
        max_length=20,
        blank=True,
        choices=_choices(serving.REASONING_PARSERS, "Detect from the reply"),
        help_text="qwen3 is for models that think in think tags; none leaves those in the content.",
    )
    max_num_seqs = models.PositiveIntegerField(
        "max sequences",
        default=DEFAULTS.max_num_seqs,
        help_text="Answers that are generated at once (max_num_seqs). Further ones wait.",
    )
    max_num_batched_tokens = models.PositiveIntegerField(
        "tokens per step",
        default=DEFAULTS.max_num_batched_tokens,
        help_text="More reads long prompts sooner; fewer keeps running streams smoother "
        "(max_num_batched_tokens).",
    )
    cache_size = models.PositiveIntegerField(
        "KV cache (GB)", default=DEFAULTS.cache_size, help_text="0 lets it grow as needed."
    )
    enable_prefix_caching = models.BooleanField(
        "prefix caching",
        default=DEFAULTS.enable_prefix_caching,
        help_text="Reuse the work done on a prompt's beginning, as in a chat's earlier turns.",
    )
    max_prompt_len = models.PositiveIntegerField(
        "NPU prompt limit",
        default=DEFAULTS.max_prompt_len,
        help_text="The most tokens in a prompt on an NPU (max_prompt_len). 0 takes 1,024.",
    )
    max_tokens_limit = models.PositiveIntegerField(
        "max_tokens limit",
        default=DEFAULTS.max_tokens_limit,
        help_text="The most tokens that a request may ask for. 0 leaves it to the context length.",
    )
    best_of_limit = models.PositiveIntegerField(
        "best_of limit",
        default=DEFAULTS.best_of_limit,
        help_text="The most beams that a request may ask for. 0 takes the server's own limit.",
    )
    prompt_lookup = models.BooleanField(
        default=DEFAULTS.prompt_lookup,
        help_text="Guess the next tokens from the text so far. Answers that copy from the prompt "
        "come sooner, and others later.",
    )
    num_assistant_tokens = models.PositiveIntegerField(
        "tokens per guess",
        default=DEFAULTS.num_assistant_tokens,
        help_text="The most tokens that prompt lookup guesses in a step (num_assistant_tokens).",
    )
    max_ngram_size = models.PositiveIntegerField(
        "tokens to match",
        default=DEFAULTS.max_ngram_size,
        help_text="The most tokens at the text's end that prompt lookup searches for "
        "(max_ngram_size).",
    )

    pooling = models.CharField(
        max_length=10,
        blank=True,
        choices=_choices(serving.POOLINGS, "The model's own"),
        help_text="How the tokens' vectors become one.",
    )
    normalize_embeddings = models.BooleanField(
        null=True, blank=True, help_text="Scale each vector to length 1."
    )
    truncate = models.BooleanField(
        default=DEFAULTS.truncate, help_text="Cut texts that are too long for the model."
    )
    max_allowed_chunks = models.PositiveIntegerField(
        "max passages",
        default=DEFAULTS.max_allowed_chunks,
        help_text="The most passages that a request's documents may be cut into "
        "(max_allowed_chunks). 0 takes the server's own limit.",
    )

    # Kept apart from the versions, so that a deleted version's number is never given out again.
    last_version = models.PositiveBigIntegerField(default=0, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)

    class Meta:
        ordering = ["name"]
        permissions = [("call_model", "Can try model in the playground")]

    def __str__(self) -> str:
        return self.name

    @property
    def settings(self) -> Settings:
        return Settings(**{field: getattr(self, field) for field in serving.FIELDS})

    @property
    def from_file(self) -> bool:
        return bool(self.file_fields)

    @property
    def is_pipeline(self) -> bool:
        present = (each for each in self.versions.all() if each.state != "removed")
        return any(version.stored_blueprint for version in present)

    def ready_numbers(self) -> list[int]:
        """From the prefetched versions, if they are."""
        return [version.number for version in self.versions.all() if version.state == "ready"]

    def broken_numbers(self) -> list[int]:
        return [version.number for version in self.versions.all() if version.broken]

    def plan(self) -> Plan:
        versions = self.versions.all()  # One query, where they are not prefetched.
        ready = [version.number for version in versions if version.state == "ready"]
        return plan(
            ready=ready,
            chosen=policy.choose(self.model_version_policy, ready),
            aliases=self.aliases,
            past=self.past_defaults,
            been_live=self.been_live,
            require_promotion=self.require_promotion,
            keep_previous=self.keep_previous,
            pinned=self.pinned,
            broken=[version.number for version in versions if version.broken],
        )

    def check_for_pipeline(self) -> None:
        """Raises `BadSetting` for a setting that would do nothing in a pipeline."""
        plain = Model()
        for field in (each for each in EDITABLE if each not in FOR_PIPELINES):
            if getattr(self, field) != getattr(plain, field):
                raise BadSetting(
                    field,
                    f"A pipeline takes no {field}; set it on the models that it calls. Its own "
                    f"settings are {', '.join(FOR_PIPELINES)}.",
                )

    def validate(self) -> None:
        """Normalises what people type, and raises `BadSetting` for what is wrong."""
        self.target_device = self.target_device.upper().replace(" ", "")
        names.check_name(self.name)
        serving.check_settings(self.settings, from_file=self.from_file)
        try:
            policy.check_policy(self.model_version_policy)
        except ValueError as error:
            raise BadSetting("model_version_policy", str(error)) from None

        if self.stateful and self.load_on_demand:
            raise BadSetting(
                "load_on_demand",
                "A stateful model cannot load on demand, since unloading drops its sequences.",
            )
        if self.stateful and (split := [a for a, to in self.aliases.items() if len(to) > 1]):
            raise BadSetting(
                "stateful",
                f"A stateful model's alias takes one version, or '{split[0]}' would split a "
                "sequence between several.",
            )

        stored = Model.objects.filter(pk=self.pk).values_list("model_version_policy", flat=True)
        if self.from_file or all(old == self.model_version_policy for old in stored):
            return
        ready = list(self.versions.ready().values_list("number", flat=True))
        if ready and not policy.choose(self.model_version_policy, ready):
            raise BadSetting(
                "model_version_policy",
                "This policy would leave nothing to serve. Ready versions: "
                f"{', '.join(map(str, sorted(ready)))}.",
            )
