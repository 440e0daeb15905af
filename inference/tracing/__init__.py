"""OpenTelemetry spans for requests. OpenTelemetry is imported only if tracing is switched on."""

import logging
import os
import shlex
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inference.tracing.tracer import Tracer

logger = logging.getLogger(__name__)

_SWITCHES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)


def start() -> "Tracer | None":
    """Returns None if tracing is off. Platforms set these variables for every program that they
    run, so a tracer that cannot start is logged, and does not keep the models from serving."""
    switch = next(filter(variable, _SWITCHES), None)
    if (
        not switch
        or variable("OTEL_SDK_DISABLED").lower() == "true"
        or variable("OTEL_TRACES_EXPORTER").lower() == "none"
    ):
        return None
    try:
        from inference.tracing.tracer import Tracer

        return Tracer()
    except ImportError:
        logger.error(
            "%s is set, but tracing is off, since it needs the tracing extra. Run `%s -m pip "
            "install 'vinoteca[tracing]'`, and start again.",
            switch,
            shlex.quote(sys.executable),
        )
    except Exception as error:  # The SDK has no class of its own for a bad variable.
        logger.error("Tracing is off, since an OTEL_* variable cannot be used: %s", error)
    return None


def variable(name: str) -> str:
    """In OpenTelemetry, an empty variable counts as unset."""
    return os.environ.get(name, "").strip()
