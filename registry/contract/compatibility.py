"""Finds the differences between two versions that would break the older version's clients."""

from collections.abc import Iterator

from registry.contract.shapes import Shape
from registry.contract.specs import ModelInfo


def breaks(old: ModelInfo, new: ModelInfo) -> list[str]:
    """A sentence for each difference that a client could notice, apart from output values."""
    if old.kind != new.kind:
        return [f"Its kind is {new.kind}, not {old.kind}."]
    if old.task not in ("", new.task):
        return [f"It does not do {old.task}."]
    return [*_tensor_breaks(old, new), *_text_breaks(old, new), *_label_breaks(old, new)]


def _tensor_breaks(old: ModelInfo, new: ModelInfo) -> Iterator[str]:
    before, after = old.signature, new.signature
    for role, was, now, aliases in (
        ("Input", before.inputs, after.inputs, after.input_aliases),
        ("Output", before.outputs, after.outputs, {}),  # A reply uses an alias only if asked to.
    ):
        known = {spec.name: spec for spec in now}
        for spec in was:
            if not (successor := known.pop(aliases.get(spec.name, spec.name), None)):
                yield f"{role} '{spec.name}' is gone."
            elif successor.datatype != spec.datatype:
                yield f"{role} '{spec.name}' is {successor.datatype}, not {spec.datatype}."
            elif not (
                _accepts_all(successor.shape, spec.shape)
                if role == "Input"
                else _overlaps(successor.shape, spec.shape)
            ):
                yield f"{role} '{spec.name}' is {successor.shape_text}, not {spec.shape_text}."
        if role == "Input":
            yield from (f"Input '{name}' is new, and required." for name in known)


def _text_breaks(old: ModelInfo, new: ModelInfo) -> Iterator[str]:
    if (was := old.context_length) and (now := new.context_length) and now < was:
        yield f"Its context is {now:,} tokens, not {was:,}."
    if old.encoder and new.encoder and old.encoder.dimensions != new.encoder.dimensions:
        yield f"Its vectors have {new.encoder.dimensions} dimensions, not {old.encoder.dimensions}."
    chatted, chats = (
        bool(each.generation and each.generation.chat_template) for each in (old, new)
    )
    if chatted and not chats:
        yield "It has no chat template."
    if (
        old.generation
        and new.generation
        and old.generation.takes_images > new.generation.takes_images
    ):
        yield "It takes no images."


def _label_breaks(old: ModelInfo, new: ModelInfo) -> Iterator[str]:
    for output, labels in old.output_labels.items():
        if (now := new.output_labels.get(output)) and now[: len(labels)] != labels:
            yield f"The columns of output '{output}' stand for other labels."
    if not (was := old.classifier):
        return
    if not new.classifier or new.classifier.takes != was.takes:
        yield f"It does not classify {was.takes}."
    elif gone := sorted(set(was.labels) - set(new.classifier.labels)):
        yield f"It lacks {len(gone):,} of the labels, such as '{gone[0]}'."


def _accepts_all(new: Shape | None, old: Shape | None) -> bool:
    """Whether every size that the old input took is still taken."""
    if new is None or old is None:
        return new is None
    return len(new) == len(old) and all(
        now.allows(was.low) and (now.allows(was.high) if was.high >= 0 else now.high < 0)
        for now, was in zip(new, old, strict=True)
    )


def _overlaps(new: Shape | None, old: Shape | None) -> bool:
    """A dynamic output size depends on the input, so only ranges with no size in common break."""
    if new is None or old is None:
        return True
    return len(new) == len(old) and all(
        now.allows(was.low) or was.allows(now.low) for now, was in zip(new, old, strict=True)
    )
