"""An optimization's child process. It tries variants of the model, from the fastest to the most
exact, and keeps the first that is both within the limit and faster."""

import asyncio
import faulthandler
import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.errors import LoadError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Loaded
from inference.engine.lifecycle.pool import Pool
from inference.jobs.evaluation import running
from inference.jobs.evaluation.scoring import Outcome, Scores
from inference.jobs.importing.packing import pack
from inference.jobs.messages import Message, OptimizationOrder
from inference.jobs.optimization import calibration, variants
from inference.jobs.optimization.compression import compressed_variants
from inference.jobs.optimization.nncf_calls import require_floats
from inference.jobs.optimization.quantization import quantized_variants
from inference.jobs.optimization.speed import speedup
from inference.jobs.reporting import Report, serve
from registry.contract import compatibility
from registry.contract.examples import Example
from registry.contract.optimizations import MIN_EXAMPLES, Attempt, Findings
from registry.contract.specs import Route, Spec
from registry.errors import Rejected

MOST_CALIBRATED, MOST_JUDGED = 200, 500
_JUDGING_SECONDS = 300  # A slow model is judged on fewer examples.

Answered = list[tuple[Example, Outcome]]


def optimize(order: OptimizationOrder, report: Report) -> Message:
    return asyncio.run(_optimize(order, report))


async def _optimize(order: OptimizationOrder, report: Report) -> Message:
    async with running.loaded(order.name, order.routes, "the original", report) as pool:
        original = pool.catalogue.find(order.name)
        require_floats(original.spec.source, weights_only=not isinstance(original, Servable))
        # A test set may be sorted by its labels.
        places = random.Random(0).sample(range(order.count), order.count)
        calibrated = min(MOST_CALIBRATED, order.count // 2) * isinstance(original, Servable)
        answered = await _answers(pool, order, places[calibrated:][:MOST_JUDGED])
        if isinstance(original, Servable):
            samples = await calibration.record(original, _examples(order, places[:calibrated]))
            report(Message(step=f"Calibrating on {calibrated} examples"))
            candidates = quantized_variants(original.spec.source, samples)
        else:
            report(Message(step="Compressing the weights"))
            candidates = compressed_variants(original.spec)

        findings = Findings(
            calibrated=calibrated,
            judged=len(answered),
            size=variants.size_of(original.spec.source),
        )
        for number, variant in enumerate(candidates):
            folder = Path(order.scratch, f"variant-{number}")
            attempt = await _attempt(variant, folder, original, answered, order, report)
            findings = replace(findings, attempts=(*findings.attempts, attempt))
            if attempt.wins(order.limits):
                return replace(pack(folder, order.max_bytes, report), findings=findings)
            shutil.rmtree(folder)
    return Message(findings=findings)


def _examples(order: OptimizationOrder, places: list[int]) -> Iterator[Example]:
    return (running.read_example(order.folder, place) for place in places)


async def _answers(pool: Pool, order: OptimizationOrder, places: list[int]) -> Answered:
    """The original's answers. An example that it refuses says nothing of a variant."""
    answered: Answered = []
    deadline, refused = time.monotonic() + _JUDGING_SECONDS, 0
    for example in _examples(order, places):
        outcome = await running.outcome(await running.when_up(pool, order.name), example)
        if outcome.error:
            refused += 1
        elif not outcome.answer:
            raise Rejected("Two answers of this model cannot be compared, so none could be judged.")
        else:
            answered.append((example, outcome))
        if time.monotonic() > deadline and len(answered) >= MIN_EXAMPLES:
            break
    if refused > len(answered):  # The errors may quote examples, which not everyone may see.
        raise Rejected(
            f"The original refuses {refused} of {refused + len(answered)} examples. Evaluate it "
            "on them to see why."
        )
    return answered


async def _attempt(
    variant: variants.Variant,
    folder: Path,
    original: Loaded,
    answered: Answered,
    order: OptimizationOrder,
    report: Report,
) -> Attempt:
    report(Message(step=f"Trying {variant.description}"))
    source = variants.write(variant, original.spec.source, folder)
    attempt = Attempt(description=variant.description, size=variants.size_of(source))
    try:
        # A check runs an event loop of its own.
        info = await asyncio.to_thread(check_model_files, source, lambda _: None)
        spec = replace(original.spec, source=source, info=info)
        _require_same_interface(spec, original.spec)
        routes = {spec.name: Route({spec.version: spec})}
        async with running.loaded(spec.name, routes, "the variant", lambda _: None) as pool:
            scores = Scores(running.labels(spec.info), running.labels(spec.info), shows_all=False)
            for example, before in answered:
                model = await running.when_up(pool, spec.name)
                scores.add(example, await running.outcome(model, example), before)
            attempt = replace(attempt, result=scores.result(()))
            if not attempt.holds(order.limits):
                return attempt
            report(Message(step="Timing it beside the original"))
            examples = [example for example, _ in answered]
            return replace(attempt, speedup=await speedup(original, model, examples))
    except LoadError as error:
        return replace(attempt, error=str(error))


def _require_same_interface(new: Spec, old: Spec) -> None:
    """A file can say things for which OpenVINO's own format has no place."""
    lost = {*old.info.signature.optional_inputs} - {*new.info.signature.optional_inputs}
    unused = [f"The unused input '{each.name}' is gone. Export it without that." for each in lost]
    if breaks := [*compatibility.breaks(old.info, new.info), *unused]:
        raise Rejected(f"In OpenVINO's format, it would break its clients. {' '.join(breaks)}")


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # Puts a crash's traceback into the job's log.
    serve(OptimizationOrder, optimize)
