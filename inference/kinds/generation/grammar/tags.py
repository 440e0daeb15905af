"""The structural tags in which OpenVINO GenAI takes a grammar."""

import json

from inference.engine.text.formats.reasoning import ReasoningFormat
from inference.engine.text.types import Json


def ebnf(text: str) -> Json:
    return {"type": "grammar", "grammar": text}


def enclosed(begin: str, content: Json, end: str) -> Json:
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def among_text(triggers: tuple[str, ...], tags: list[Json], *, several: bool) -> Json:
    return {
        "type": "triggered_tags",
        "triggers": triggers,
        "tags": tags,
        "stop_after_first": not several,
    }


def after_thinking(grammar: Json, form: ReasoningFormat, *, opened: bool) -> Json:
    """Lets the model think first. If the prompt has `opened` the block, it has to."""
    if grammar["type"] == "triggered_tags":
        return grammar  # It allows any text already.
    thought = enclosed("" if opened else form.open, {"type": "any_text"}, form.after)
    gap = {"type": "regex", "pattern": r"\n{0,2}"}
    sequence = {"type": "sequence", "elements": [thought, gap, grammar]}
    return sequence if opened else {"type": "or", "elements": [sequence, grammar]}


def to_text(grammar: Json) -> str:
    return json.dumps({"type": "structural_tag", "format": grammar}, ensure_ascii=False)
