"""Compares the installed conversion libraries with those that the convert extra names."""

import shlex
import sys
from importlib.metadata import distributions, requires

from packaging.requirements import Requirement

from registry.errors import Rejected


def require_extra() -> None:
    if not any(distributions(name="optimum-intel")):
        raise Rejected(
            "This model comes as safetensors, and converting it needs the convert extra. Run "
            f"`{shlex.quote(sys.executable)} -m pip install 'vinoteca[convert]'` or, with Docker, "
            "`VINOTECA_CONVERT=1 docker compose up --build`. Then try again. It brings PyTorch, "
            "6 GB on Linux; docs/operations.md has a smaller build."
        )


def version_advice() -> str:
    """What to tell someone whose conversion failed. Empty if the tested versions are installed."""
    wanted = [
        requirement
        for requirement in map(Requirement, requires("vinoteca") or ())
        if (marker := requirement.marker)
        and marker.evaluate({"extra": "convert"})
        and not marker.evaluate({"extra": ""})
    ]
    others = []
    for requirement in wanted:
        found = next(iter(distributions(name=requirement.name)), None)
        if not found:
            others.append(f"no {requirement.name}")
        elif found.version not in requirement.specifier:
            others.append(f"{requirement.name} {found.version}")
    if not others:
        return ""
    pins = " ".join(f"{each.name}{each.specifier}" for each in wanted)
    return (
        f"The likely cause is that the worker has {', '.join(others)}. To get the versions that "
        f"work together, run `{shlex.quote(sys.executable)} -m pip install {pins}`, and try again."
    )
