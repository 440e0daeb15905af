"""A model's settings, as the file and the API have them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from registry import policy
from registry.contract import serving
from registry.contract.declarations import PER_CHANNEL
from registry.contract.validation import check_settings
from registry.errors import BadSetting

POLICY = "model_version_policy"


class _General(msgspec.Struct, kw_only=True):
    """The settings outside `serving.Settings`, except the gate. Their table needs Django, which a
    command with --url never starts, so a test keeps this list the same as the table's."""

    enabled: bool = True
    description: str = ""
    model_version_policy: Any = msgspec.field(default_factory=policy.default_policy)
    require_promotion: bool = False
    keep_previous: bool = False
    capture_percent: float = 0.0
    load_on_demand: bool = False
    idle_unload_seconds: int = 600
    unload_first: bool = False


_PER_CHANNEL = [name for name, it in serving.DECLARATIONS.items() if it.file_type == PER_CHANNEL]
TYPES: dict[str, Any] = {
    field.name: str | list[Any] if field.name in _PER_CHANNEL else field.type
    for struct in (_General, serving.Settings)
    for field in msgspec.structs.fields(struct)
}
DEFAULTS: dict[str, Any] = msgspec.to_builtins(_General()) | msgspec.to_builtins(serving.DEFAULTS)
FOR_PIPELINES = (
    *("enabled", "description", POLICY, "require_promotion", "keep_previous", "capture_percent"),
    *(name for name, it in serving.DECLARATIONS.items() if it.for_pipelines),
)


def as_stored(name: str, value: Any) -> Any:
    """The value as the API would give it back. Otherwise it would differ on every run."""
    if name in _PER_CHANNEL and isinstance(value, list):
        return str(value)
    if name in ("target_device", "draft_device"):
        return value.upper().replace(" ", "")
    declaration = serving.DECLARATIONS.get(name)
    if isinstance(value, str) and TYPES[name] is not Any:
        return value if declaration and declaration.multiline else value.strip()
    return value


def complete(given: Mapping[str, Any]) -> dict[str, Any]:
    return DEFAULTS | {name: as_stored(name, value) for name, value in given.items()}


def check(values: Mapping[str, Any]) -> None:
    """Takes complete settings, and raises `BadSetting` as the registry would."""
    check_settings(serving.Settings(**{name: values[name] for name in serving.FIELDS}))
    try:
        policy.check_policy(values[POLICY])
    except ValueError as error:
        raise BadSetting(POLICY, str(error)) from None
    for name, most in (("capture_percent", 100), ("idle_unload_seconds", 2**31 - 1)):
        if not 0 <= values[name] <= most:
            raise BadSetting(name, f"Give a number from 0 to {most:,}.")
    if values["stateful"] and values["load_on_demand"]:
        raise BadSetting("load_on_demand", "A stateful model cannot load on demand.")
