"""Sets up OpenTelemetry's SDK, which reads most of the OTEL_* variables by itself."""

import uuid
from importlib.metadata import version
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

from inference.tracing import variable


def open_provider() -> TracerProvider:
    """It is not made the global provider, which belongs to the program that embeds a server."""
    names = (variable("OTEL_TRACES_EXPORTER") or "otlp").lower().split(",")
    exporters = [_exporter(name.strip()) for name in names]
    defaults = {
        "service.name": "vinoteca",
        "service.version": version("vinoteca"),
        "service.instance.id": str(uuid.uuid4()),
    }
    resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    for exporter in exporters:
        # It exports on a thread of its own, and drops spans when its queue is full.
        provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        return ConsoleSpanExporter()
    if name != "otlp":
        raise ValueError(f"OTEL_TRACES_EXPORTER has {name!r}; expected otlp, console or none.")
    source, protocol = _otlp_variable("PROTOCOL")
    if protocol.lower() == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    if protocol.lower() not in ("", "http/protobuf"):
        raise ValueError(f"{source} is {protocol!r}; expected http/protobuf or grpc.")
    source, endpoint = _otlp_variable("ENDPOINT")
    if endpoint and urlsplit(endpoint).scheme not in ("http", "https"):
        raise ValueError(f"{source} must start with http:// or https://.")
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()


def _otlp_variable(suffix: str) -> tuple[str, str]:
    """The name and value of the variable for traces, or else of that for all signals."""
    name = f"OTEL_EXPORTER_OTLP_TRACES_{suffix}"
    if not variable(name):
        name = f"OTEL_EXPORTER_OTLP_{suffix}"
    return name, variable(name)
