"""An OTLP/HTTP endpoint on loopback that keeps what it is sent, decoded by OTLP's own schema."""

import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.server import wait_for

CALLERS_SPAN = "00f067aa0ba902b7"


def new_trace(flags="01"):
    """A trace's id, and the headers of a caller that is in the trace."""
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CALLERS_SPAN}-{flags}"}


def attributes(holder):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in holder.attributes}


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.spans, self.resources = [], [], []

    def of(self, trace):
        return [span for span in self.spans if span.trace_id.hex() == trace]

    def requests(self, trace, count=1):
        """Waits for the trace's requests. Each is its span, and then its children in order."""

        def roots():
            return [span for span in self.of(trace) if span.name.split()[0] == "infer"]

        wait_for(lambda: len(roots()) >= count)  # A request's span is sent after its children.
        spans = self.of(trace)
        return [[r, *(s for s in spans if s.parent_span_id == r.span_id)] for r in roots()]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        self.server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.resources.append(attributes(batch.resource))
            self.server.spans += [span for scope in batch.scope_spans for span in scope.spans]
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
