"""The check's child process, which loads the model into OpenVINO and runs it."""

from inference.engine.check import check_model_files
from inference.engine.graph import cache
from inference.jobs.messages import Message
from inference.jobs.reporting import Report, serve
from registry.contract.specs import Source


def inspect(source: Source, report: Report) -> Message:
    info = check_model_files(source, lambda step: report(Message(step=step)))
    return Message(info=info, cache_entry=cache.worth_sharing(source))


if __name__ == "__main__":
    serve(Source, inspect)
