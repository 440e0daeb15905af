"""The process in which a warm job meets OpenVINO."""

from inference.engine import cache
from inference.engine.inspection import inspect_model
from inference.jobs.messages import Message
from inference.jobs.reporting import Report, serve
from registry.specs import Source


def inspect(source: Source, report: Report) -> Message:
    findings = inspect_model(source, lambda step: report(Message(step=step)))
    return Message(findings=findings, cache_entry=cache.worth_sharing(source))


if __name__ == "__main__":
    serve(Source, inspect)
