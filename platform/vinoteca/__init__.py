"""Vinoteca: a model registry and inference server on OpenVINO."""

from importlib import import_module
from typing import TYPE_CHECKING

import inference  # noqa: F401  Tells the registry which kinds of model there are.

if TYPE_CHECKING:
    from inference.engine.errors import ServingError
    from vinoteca.embedded.descriptions import (
        ModelMetadata,
        ModelState,
        Result,
        ServerMetadata,
        TensorMetadata,
    )
    from vinoteca.embedded.server import Server
    from vinoteca.embedded.texts import TextStream

__version__ = "0.2.0"
__all__ = [
    "ModelMetadata",
    "ModelState",
    "Result",
    "Server",
    "ServerMetadata",
    "ServingError",
    "TensorMetadata",
    "TextStream",
]

_MODULES = {
    "Server": "vinoteca.embedded.server",
    "ServingError": "inference.engine.errors",
    "TextStream": "vinoteca.embedded.texts",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports lazily, so that the command line and the settings do not wait for OpenVINO."""
        if name not in __all__:
            raise AttributeError(f"module 'vinoteca' has no attribute '{name}'")
        return getattr(import_module(_MODULES.get(name, "vinoteca.embedded.descriptions")), name)
