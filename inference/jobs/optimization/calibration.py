"""Finds the tensors that a model's graph gets for some examples, whatever their form."""

from collections.abc import Iterable, Sequence

from inference.engine.execution.batching import QueuedRequest
from inference.engine.execution.meter import Meter
from inference.engine.execution.servable import Servable
from inference.engine.execution.slot import Inputs
from inference.engine.graph.mapping import read_mapping
from inference.engine.graph.reading import read_graph
from inference.engine.graph.reshaping import apply_settings
from inference.engine.runtime import core, ops, ov
from inference.jobs.evaluation.running import outcome
from registry.contract.examples import Example
from registry.contract.specs import Source
from registry.errors import Rejected


class _Recorder(Meter):
    """A meter sees each request once its text is tokenized or its image is decoded."""

    inputs: list[Inputs] = []

    def ran(self, batch: Sequence[QueuedRequest], started: float) -> None:
        self.inputs += (request.inputs for request in batch)


async def record(model: Servable, examples: Iterable[Example]) -> list[Inputs]:
    meter, samples = model.meter, list[Inputs]()
    for example in examples:
        model.meter = recorder = _Recorder()
        if not (await outcome(model, example)).error:
            samples += recorder.inputs
    model.meter = meter
    if not samples:
        raise Rejected("The original answers none of the examples that it is to be calibrated on.")
    return samples


def preprocessing(source: Source) -> ov.CompiledModel:
    """The steps that the settings put in front of the file's own graph, such as `mean`.

    A variant must not contain them, because the settings are applied to it too.
    """
    model = read_graph(source)
    copies = [ops.result(ops.convert(each, each.element_type)) for each in model.get_parameters()]
    model.add_results(copies)
    model = apply_settings(model, source.settings, read_mapping(source))
    steps = ov.Model(model.get_results()[-len(copies) :], model.get_parameters())
    return core().compile_model(steps, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
