"""The process in which a warm job meets OpenVINO."""

from inference.engine.check import inspect_model
from inference.engine.graph import cache
from inference.jobs.messages import Message
from inference.jobs.reporting import Report, serve
from registry.contract.specs import Source


def inspect(source: Source, report: Report) -> Message:
    findings = inspect_model(source, lambda step: report(Message(step=step)))
    return Message(findings=findings, cache_entry=cache.worth_sharing(source))


if __name__ == "__main__":
    serve(Source, inspect)
