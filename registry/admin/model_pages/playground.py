"""What the playground's script is told of a model."""

from typing import Any

from registry.contract import kinds, releases
from registry.models import Model
from registry.reports.status import ModelStatus


def describe(model: Model, actual: ModelStatus) -> dict[str, Any]:
    serving = {each.version.number: each.version.info for each in actual.versions if each.serving}
    aliases = {"": actual.plan.live} | {
        name: weights for name, weights in actual.plan.aliases.items() if name != releases.DEFAULT
    }
    targets = [
        {"choice": name, "label": f"{name or 'default'}: {releases.describe(to)}", "like": like}
        for name, to in aliases.items()
        if to and (like := max(to, key=to.__getitem__)) in serving
    ]
    targets += [{"choice": str(n), "label": f"Version {n}", "like": n} for n in serving]
    panels = {n: kinds.of(info).panels(info) for n, info in serving.items() if info}
    return {
        "model": model.name,
        "settled": actual.settled,
        "targets": targets,
        "panels": panels,
    }
