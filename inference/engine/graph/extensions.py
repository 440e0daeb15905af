"""OpenVINO extension libraries. Each set of them gets its own core, so that reading a model is not
affected by other models' extensions, or by one that is being added."""

import threading
from importlib.util import find_spec
from pathlib import Path

from inference.engine.runtime import as_load_error, core, ov
from registry.contract.specs import Source

_cores: dict[tuple[str, ...], ov.Core] = {}
_adding = threading.Lock()


def core_for(source: Source, *, tokenizers: bool = False) -> ov.Core:
    libraries = tuple(filter(None, (source.extension, _tokenizers() if tokenizers else "")))
    if not libraries:
        return core()
    with _adding:
        if libraries not in _cores:
            _cores[libraries] = _extended(libraries)
        return _cores[libraries]


def _extended(libraries: tuple[str, ...]) -> ov.Core:
    extended = ov.Core()
    for library in libraries:
        with as_load_error(
            f"The extension '{library}' could not be loaded. Give --cpu_extension a shared library "
            f"that is on this machine and was built for OpenVINO {ov.get_version()}. OpenVINO said"
        ):
            extended.add_extension(library)
    return extended


def _tokenizers() -> str:
    """The path of OpenVINO Tokenizers' library. Importing its package would extend every core."""
    package = find_spec("openvino_tokenizers")
    folder = Path(package.origin).parent if package and package.origin else None
    return str(next(folder.glob("lib/*openvino_tokenizers.*"), "")) if folder else ""
