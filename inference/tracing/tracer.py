"""Turns each finished request into a span, with a child for each wait and each run of a model."""

import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from opentelemetry import context, propagate, trace
from opentelemetry.trace import SpanKind, StatusCode

from inference import request_ids
from inference.dataplane.records import PYTHON, RequestRecord
from inference.engine.execution import timeline
from inference.tracing.export import open_provider

logger = logging.getLogger(__name__)

_FLUSH_SECONDS = 3  # A replica that is stopping has 5 s to tidy up.

Attributes = dict[str, str | int]


class Tracer:
    """Spans are made when the request ends, from the times that the engine noted on its way."""

    def __init__(self) -> None:
        # It would warn of each malformed `tracestate`, so any client could write to the log.
        logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)
        self._propagator = propagate.get_global_textmap()
        self._provider = open_provider()
        self._tracer = self._provider.get_tracer("vinoteca")

    def begin(self, headers: Mapping[bytes, bytes]) -> None:
        # A caller in this process sends no headers, and its current span is the parent.
        parent = context.get_current()
        if headers:
            fields = {k.decode("latin-1"): v.decode("latin-1") for k, v in headers.items()}
            fields.pop("baggage", None)  # It is not used, and a malformed one would be logged.
            parent = self._propagator.extract(fields, context.Context())
        timeline.current.set(timeline.Timeline(parent))

    def finished(self, record: RequestRecord) -> None:
        if not (line := record.timeline):
            return
        now, wall_now = time.monotonic(), time.time_ns()

        def nanoseconds(moment: float) -> int:
            """A step that the request did not finish ends with the request."""
            return wall_now - round((now - (moment or now)) * 1e9)

        parent: Any = line.parent
        span = self._tracer.start_span(
            # A name that no model has is the client's own text, and would make names unbounded.
            f"infer {record.name}" if record.version else "infer",
            parent,
            SpanKind.INTERNAL if record.interface == PYTHON else SpanKind.SERVER,
            start_time=nanoseconds(record.started),
        )
        if not span.is_recording():
            return
        span.set_attributes(_attributes(record, line))
        if record.status >= 500:  # By OpenTelemetry's rule, a client's mistake is no error here.
            span.set_status(StatusCode.ERROR)
        inside = trace.set_span_in_context(span)
        for run in line.runs:
            model: Attributes = {"vinoteca.model": run.model, "vinoteca.version": run.version}
            self._tracer.start_span(
                "queue", inside, attributes=model, start_time=nanoseconds(run.arrived)
            ).end(nanoseconds(run.started))
            if run.started:
                inference = self._tracer.start_span(
                    "inference", inside, attributes=model, start_time=nanoseconds(run.started)
                )
                if run.batch_size:
                    inference.set_attribute("vinoteca.batch_size", run.batch_size)
                if run.first_text:
                    inference.add_event("first text", timestamp=nanoseconds(run.first_text))
                inference.end(nanoseconds(run.ended))
        span.end(wall_now)

    def close(self) -> None:
        """Sends the last spans. The SDK would wait half a minute for a collector that is down."""
        closing = threading.Thread(target=self._provider.shutdown, name="vinoteca-spans")
        closing.daemon = True
        closing.start()
        closing.join(_FLUSH_SECONDS)
        if closing.is_alive():
            logger.warning("The collector did not take the last spans in %d s", _FLUSH_SECONDS)


def _attributes(record: RequestRecord, line: timeline.Timeline) -> Attributes:
    """An error's message is left out, since it may quote the request."""
    found: Attributes = {
        "vinoteca.model": record.name[:200],
        "vinoteca.version": record.version,
        "vinoteca.api": record.api,
        "vinoteca.method": record.method,
        "vinoteca.interface": record.interface,
        "vinoteca.status": record.status,
        "vinoteca.request_id": request_ids.current.get().decode(),
        "vinoteca.omitted_runs": line.omitted,
        "url.path": record.path[:300],
        "error.type": record.error_code,
        "gen_ai.usage.input_tokens": record.prompt_tokens,
        "gen_ai.usage.output_tokens": record.generated_tokens,
    }
    return {name: value for name, value in found.items() if value}
