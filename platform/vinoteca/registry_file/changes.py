"""The changes that `apply` can make, and how they are shown."""

import json
from dataclasses import dataclass
from typing import Any

from registry.contract import releases

CREATE, UPDATE, CHECK, DELETE = "create", "update", "check", "delete"
MODEL, VERSION, ALIAS, TEST_SET = "model", "version", "alias", "test set"
NOTES = "notes of version"  # With its tags and metrics.
_SIGNS = {CREATE: "+", UPDATE: "~", CHECK: "?", DELETE: "-"}


@dataclass(frozen=True)
class Change:
    model: str
    action: str
    kind: str
    name: Any = None  # The version's number, or the name of the alias or the test set.
    before: Any = None
    after: Any = None
    remark: str = ""
    essential: bool = True  # If it fails, the model's remaining changes are not made.

    @property
    def subject(self) -> str:
        return self.model if self.kind == MODEL else f"{self.model} {self.kind} {self.name}"

    def describe(self) -> str:
        head = f"{_SIGNS[self.action]} {self.subject}"
        remark = f" ({self.remark})" if self.remark else ""
        if self.kind == ALIAS:
            sides = [releases.describe(each) for each in (self.before, self.after) if each]
            return f"{head}: {' -> '.join(sides)}{remark}"
        if not isinstance(self.after, dict):
            return f"{head}: {self.after}{remark}" if self.after else head + remark
        before = self.before or {}
        lines = [
            f"    {key}: {f'{_shown(before[key])} -> ' if key in before else ''}{_shown(value)}"
            for key, value in self.after.items()
        ]
        return "\n".join([head + remark, *lines])

    def as_json(self) -> dict[str, Any]:
        keys = ("model", "action", "kind", "name", "before", "after", "remark")
        return {key: getattr(self, key) for key in keys}


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"
