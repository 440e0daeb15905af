"""Validates and converts a `Server`'s arguments. A wrong argument raises `ValueError`."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any

from inference.dataplane.access import Access
from registry.contract import json_files, limits
from registry.contract.names import check_name
from registry.contract.serving import Settings
from registry.errors import Rejected
from registry.ovms.paths import resolve
from registry.ovms.scan import Origin
from registry.ovms.schema import SETTINGS

AnyPath = str | os.PathLike[str]


def origin_of(
    config_path: AnyPath | None,
    model_path: AnyPath | None,
    model_name: str | None,
    settings: Mapping[str, Any] | None,
) -> Origin:
    if bool(config_path) == bool(model_path):
        raise ValueError("Give either config_path or model_path.")
    if config_path:
        if model_name or settings:
            raise ValueError("model_name and settings go with model_path.")
        return Origin(path=resolve(os.fspath(config_path), Path.cwd()))
    base, given = os.fspath(model_path or ""), dict(settings or {})
    if unknown := given.keys() - {*SETTINGS, *Settings.__struct_fields__}:
        raise ValueError(f"A model has no setting '{min(unknown)}'.")
    path = Path(base).absolute()
    name = model_name or (path.stem if path.is_file() else path.name)
    keys = {key: given.pop(key) for key in SETTINGS if key in given}
    try:
        json_files.convert(given, Settings, "The argument settings")
        check_name(name)
        return Origin.of_one(keys | {"name": name, "base_path": base}, given)
    except Rejected as error:
        raise ValueError(str(error)) from None


def access_of(address: str, *, api_key: str | None, allow_anonymous: bool) -> Access:
    access = Access.of(address, allow_anonymous=allow_anonymous, require_key=bool(api_key))
    if access is Access.KEY and not api_key:
        raise ValueError(f"To listen on {address}, give api_key or allow_anonymous=True.")
    return access


@contextmanager
def logging_to(path: AnyPath | None, level: str | int | None) -> Iterator[None]:
    """With no path and no level, the host program's logging setup is left alone."""
    loggers = [logging.getLogger(name) for name in ("vinoteca", "inference", "registry")]
    with ExitStack() as undo:
        handler: logging.Handler | None = None
        if path:
            handler = undo.enter_context(closing(WatchedFileHandler(path, encoding="utf-8")))
        elif level is not None and not logging.getLogger().handlers:
            handler = logging.StreamHandler()
        if isinstance(level, str):
            level = level.upper().replace("TRACE", "DEBUG")
        for logger in loggers if path or level is not None else ():
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO if level is None else level)
            if handler:
                handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
                logger.addHandler(handler)
                undo.callback(logger.removeHandler, handler)
        yield


def check_limits() -> None:
    """Reads the limits' variables now. Otherwise a mistyped value would fail every request."""
    try:
        for limit in limits.OF_REQUESTS:
            _ = limit.value
    except Rejected as error:
        raise ValueError(str(error)) from None
