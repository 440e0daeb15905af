"""What the playground's script is told of a model."""

from typing import Any

from registry.contract import releases
from registry.contract.specs import Findings
from registry.models import Model
from registry.reports.status import ModelStatus


def describe(model: Model, actual: ModelStatus) -> dict[str, Any]:
    serving = {
        each.version.number: each.version.findings for each in actual.versions if each.serving
    }
    aliases = {"": actual.plan.live} | {
        name: weights for name, weights in actual.plan.aliases.items() if name != releases.DEFAULT
    }
    targets = [
        {"choice": name, "label": f"{name or 'default'}: {releases.describe(to)}", "like": like}
        for name, to in aliases.items()
        if to and (like := max(to, key=to.__getitem__)) in serving
    ]
    targets += [{"choice": str(n), "label": f"Version {n}", "like": n} for n in serving]
    interfaces = {n: _interface(findings) for n, findings in serving.items() if findings}
    return {
        "model": model.name,
        "settled": actual.settled,
        "targets": targets,
        "interfaces": interfaces,
    }


def _interface(findings: Findings) -> dict[str, Any]:
    inputs = zip(findings.signature.inputs, findings.example_shapes, strict=True)
    return {
        "kind": findings.kind,
        "chat": bool(findings.generation and findings.generation.chat_template),
        "classifies": findings.classifier.takes if findings.classifier else "",
        "labels": findings.labels,
        "inputs": [{"name": s.name, "datatype": s.datatype, "shape": shape} for s, shape in inputs],
    }
