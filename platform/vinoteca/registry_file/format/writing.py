"""Writes a registry file. The same models always give the same text."""

from typing import Any

import msgspec
import yaml

from vinoteca.registry_file.format.schema import ModelEntry, RegistryFile

_HEADER = "# A Vinoteca registry. `vinoteca apply` makes a server match this file.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """A block keeps a template's lines apart in a diff. YAML would change other line breaks."""
    style = "|" if "\n" in text else None
    if any(each in text for each in "\r\x85\u2028\u2029"):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def to_yaml(models: dict[str, ModelEntry]) -> str:
    content = msgspec.to_builtins(RegistryFile(dict(sorted(models.items()))))
    return _HEADER + yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6
    )
