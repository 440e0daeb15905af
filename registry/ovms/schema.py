"""The keys of config.json. A file that does not match is refused whole, as OVMS refuses it."""

from typing import Any

import msgspec

from registry.contract.serving import DECLARATIONS
from registry.pipelines.definition import Definition, Library, Strict

# The settings that an entry may have, with their types in the file. Null means the default.
SETTINGS: dict[str, Any] = {"model_version_policy": dict[str, Any]} | {
    name: setting.file_type for name, setting in DECLARATIONS.items() if setting.file_type
}
_SettingKeys: Any = msgspec.defstruct(
    "_SettingKeys",
    [(name, file_type | None, None) for name, file_type in SETTINGS.items()],
    bases=(Strict,),
    kw_only=True,
)


# mypy cannot see that the base class, which is made at run time, takes these keywords.
class ModelConfig(_SettingKeys, frozen=True, kw_only=True):  # type: ignore[call-arg]
    name: str
    base_path: str = ""
    graph_path: str = ""
    subconfig: str = ""
    custom_loader_options: dict[str, Any] | None = None


class ModelItem(Strict, frozen=True):
    config: ModelConfig


class GraphConfig(Strict, frozen=True):
    name: str
    base_path: str = ""
    graph_path: str = ""
    subconfig: str = ""


class Metrics(Strict, frozen=True):
    enable: bool
    metrics_list: list[str] | None = None


class MonitoringConfig(Strict, frozen=True):
    metrics: Metrics | None = None


class Subconfig(Strict, frozen=True):
    model_config_list: list[ModelItem]


class Config(Subconfig, frozen=True):
    mediapipe_config_list: list[GraphConfig] = []
    pipeline_config_list: list[Definition] = []
    custom_node_library_config_list: list[Library] = []
    custom_loader_config_list: list[dict[str, Any]] = []
    monitoring: MonitoringConfig = MonitoringConfig()
