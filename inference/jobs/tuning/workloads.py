"""Loads a model with a trial's settings, together with the requests to send it."""

from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.kind import kind_of
from inference.engine.workload import Workload
from inference.jobs.messages import Experiment
from registry.contract.specs import Spec

__all__ = ["Workload", "open_workload"]


def open_workload(experiment: Experiment) -> Workload:
    spec = Spec(name="trial", version=1, source=experiment.source, info=experiment.info, job=0)
    if experiment.plan.changes and kind_of(spec).check_each_trial:
        # Settings decide whether the model is batched, and whether it runs on the event loop.
        spec = replace(spec, info=check_model_files(spec.source, lambda step: None))
    return kind_of(spec).workload(spec, experiment.options)
