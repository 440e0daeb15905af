import msgspec
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from registry import policy
from registry.contract import gates, names, serving
from registry.contract.declarations import Section, Setting
from registry.contract.releases import DEFAULT, Plan, plan
from registry.contract.serving import Settings
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from registry.models.columns import add_serving_columns, declared

# These are for the settings outside `Settings`, whose changes need no new check.
_GENERAL = Setting(Section.GENERAL, for_pipelines=True)
_RELEASING = Setting(Section.RELEASING, for_pipelines=True)
_MEMORY = Setting(Section.MEMORY)


class Model(models.Model):
    """A name that clients call, and the settings requested for it.

    Each version keeps the last settings that it passed a check with; replicas load those.
    """

    name = models.CharField(
        max_length=names.MAX_LENGTH,
        unique=True,
        help_text="What clients call, such as resnet or team/resnet-50.",
    )
    enabled = declared(
        models.BooleanField(
            default=True, help_text="A disabled model keeps its versions and is unloaded."
        ),
        _GENERAL,
    )
    description = declared(models.TextField(blank=True), _GENERAL)

    model_version_policy = declared(
        models.JSONField(
            "version policy",
            default=policy.default_policy,
            help_text="Which ready versions to load.",
        ),
        _RELEASING,
    )
    require_promotion = declared(
        models.BooleanField(
            default=False,
            help_text="Until a new version is promoted, it answers only requests that name it.",
        ),
        _RELEASING,
    )
    keep_previous = declared(
        models.BooleanField(
            "keep the previous version warm",
            default=False,
            help_text="Keep the previous version loaded, so that a rollback takes effect at once.",
        ),
        _RELEASING,
    )
    gate = declared(
        models.JSONField(
            null=True,
            blank=True,
            help_text="A test set, and the limits that each new version must keep on it before it "
            'takes traffic, as in {"test_set": "golden", "min_accuracy": 0.9}.',
        ),
        Setting(Section.RELEASING),
    )
    capture_percent = declared(
        models.FloatField(
            "capture (%)",
            default=0,
            db_default=0,
            validators=[MinValueValidator(0), MaxValueValidator(100)],
            help_text="The share of requests whose bodies the request log keeps, for a day.",
        ),
        _GENERAL,
    )
    # The running shadow's id, version and percent. They are here so that snapshots see them.
    shadow = models.JSONField(null=True, editable=False)
    aliases = models.JSONField(default=dict, editable=False)
    past_defaults = models.JSONField(default=list, editable=False)  # Oldest first.
    been_live = models.JSONField(default=list, editable=False)  # Versions that have been live.
    pinned = models.JSONField(default=list, editable=False)  # The versions that pipelines need.

    file_fields = models.JSONField(default=list, editable=False)  # What the config file sets.
    base_path = models.TextField(blank=True, editable=False)
    # The config file's entry whose subconfig lists this model.
    file_parent = models.TextField(blank=True, editable=False)
    file_problem = models.TextField(blank=True, editable=False)

    load_on_demand = declared(
        models.BooleanField(
            default=False,
            help_text="Load the model on its first request, and unload it when it is idle or when "
            "another model needs the memory.",
        ),
        _MEMORY,
    )
    idle_unload_seconds = declared(
        models.PositiveIntegerField(
            "unload when idle (s)",
            default=600,
            validators=[MaxValueValidator(2**31 - 1)],
            help_text="For a model that loads on demand. 0 keeps it until the memory is needed.",
        ),
        _MEMORY,
    )
    unload_first = declared(
        models.BooleanField(
            default=False,
            help_text="If the old and the new copy do not fit in memory together, unload the old "
            "one first. Requests wait meanwhile.",
        ),
        _MEMORY,
    )

    # `add_serving_columns` adds a column for each field of `Settings`. Read them through
    # `settings`, which has their types. These are also read directly.
    draft_model: str
    draft_device: str
    target_device: str
    kind: str
    stateful: bool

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
    def parsed_gate(self) -> gates.Gate | None:
        return gates.parse(self.gate)

    @property
    def from_file(self) -> bool:
        return bool(self.file_fields)

    @property
    def is_pipeline(self) -> bool:
        present = (each for each in self.versions.all() if each.state != "removed")
        return any(version.stored_blueprint for version in present)

    def ready_numbers(self) -> list[int]:
        """Those that may take traffic. Makes no query if the versions have been prefetched."""
        return [version.number for version in self.versions.all() if version.admitted]

    def optimized_numbers(self) -> set[int]:
        return {version.number for version in self.versions.all() if version.optimized_from}

    def broken_numbers(self) -> list[int]:
        return [version.number for version in self.versions.all() if version.broken]

    def plan(self) -> Plan:
        versions = self.versions.all()  # One query, where they are not prefetched.
        ready = [version.number for version in versions if version.admitted]
        optimized = {version.number for version in versions if version.optimized_from}
        return plan(
            ready=ready,
            chosen=policy.choose(self.model_version_policy, ready, optimized),
            optimized=optimized,
            aliases=self.aliases,
            past=self.past_defaults,
            been_live=self.been_live,
            require_promotion=self.require_promotion,
            keep_previous=self.keep_previous,
            pinned=[*self.pinned, self.shadow["version"]] if self.shadow else self.pinned,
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
        self.draft_device = self.draft_device.upper().replace(" ", "")
        names.check_name(self.name)
        check_settings(self.settings, from_file=self.from_file)
        try:
            policy.check_policy(self.model_version_policy)
        except ValueError as error:
            raise BadSetting("model_version_policy", str(error)) from None

        self._validate_draft()
        self._validate_gate()
        if not 0 <= self.capture_percent <= 100:
            raise BadSetting("capture_percent", "Give a number from 0 to 100.")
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
        ready = list(self.versions.ready().filter(admission="").values_list("number", flat=True))
        unchosen = set() if DEFAULT in self.aliases else self.optimized_numbers()
        if ready and not policy.choose(self.model_version_policy, ready, unchosen):
            raise BadSetting(
                "model_version_policy",
                "This policy would leave nothing to serve. Ready versions: "
                f"{', '.join(map(str, sorted(ready)))}.",
            )

    def _validate_draft(self) -> None:
        """Only the config file may give a folder, since that reads from the server's disk."""
        if not (name := self.draft_model) or "draft_model" in self.file_fields:
            return
        try:
            names.check_name(name)
        except BadSetting as error:
            raise BadSetting("draft_model", f"Give the name of a model. {error}") from None
        if name == self.name:
            raise BadSetting("draft_model", "A model cannot be its own draft. Name a smaller one.")
        # A new model may be created before its draft, and a draft may be deleted later.
        changed = Model.objects.filter(pk=self.pk).exclude(draft_model=name).exists()
        if changed and not Model.objects.filter(name=name).exists():
            raise BadSetting("draft_model", f"There is no model '{name}'. Add or pull it first.")

    def _validate_gate(self) -> None:
        try:
            gate = self.parsed_gate
        except ValueError as error:
            raise BadSetting("gate", str(error)) from None
        self.gate = msgspec.to_builtins(gate)
        if gate and self.stateful:
            raise BadSetting("gate", "A stateful model's answers cannot be evaluated one by one.")
        # A new model cannot have a test set yet.
        stored = Model.objects.filter(pk=self.pk).values_list("gate", flat=True)
        if not gate or all(old == self.gate for old in stored):
            return
        if self.from_file:
            raise BadSetting("gate", "The config file decides which of its versions serve.")
        labelled = dict(self.test_sets.values_list("name", "labelled"))
        if gate.test_set not in labelled:
            known = ", ".join(labelled) or "none"
            raise BadSetting("gate", f"There is no test set '{gate.test_set}'. There is: {known}.")
        if gate.needs_labels and not labelled[gate.test_set]:
            raise BadSetting("gate", f"'{gate.test_set}' has no labels. Give only min_agreement.")


add_serving_columns(Model)
EDITABLE: dict[str, Setting] = {
    column.name: column.setting for column in Model._meta.fields if hasattr(column, "setting")
}
FOR_PIPELINES = [name for name, setting in EDITABLE.items() if setting.for_pipelines]
