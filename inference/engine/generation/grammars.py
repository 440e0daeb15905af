"""What constrained decoding may write, as the structural tags that OpenVINO GenAI reads."""

import json

from inference.engine.generation.messages import Json
from inference.engine.generation.tools import ToolFormat


def json_value(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": schema}


def either(*grammars: Json) -> Json:
    return {"type": "or", "elements": grammars}


def forced_calls(form: ToolFormat, schemas: dict[str, Json], *, several: bool) -> Json:
    return {
        "type": "tags_with_separator",
        "tags": _calls(form, schemas),
        "separator": "\n",
        "at_least_one": True,
        "stop_after_first": not (several and form.parallel),
    }


def optional_calls(form: ToolFormat, schemas: dict[str, Json], *, several: bool) -> Json:
    """Any text, but a call that is begun must be a valid one."""
    return {
        "type": "triggered_tags",
        "triggers": form.openers[:1],
        "tags": _calls(form, schemas),
        "stop_after_first": not several,
    }


def after_thinking(grammar: Json, *, opened: bool) -> Json:
    """Lets the model think first. If the prompt has `opened` the block, it has to."""
    begin = "" if opened else "<think>"
    thought = {"type": "tag", "begin": begin, "content": {"type": "any_text"}, "end": "</think>"}
    gap = {"type": "regex", "pattern": r"\n{0,2}"}
    sequence = {"type": "sequence", "elements": [thought, gap, grammar]}
    return sequence if opened else either(sequence, grammar)


def to_text(grammar: Json) -> str:
    return json.dumps({"type": "structural_tag", "format": grammar}, ensure_ascii=False)


def _calls(form: ToolFormat, schemas: dict[str, Json]) -> list[Json]:
    return [
        {"type": "tag", "begin": form.head(name), "content": json_value(schema), "end": form.tail}
        for name, schema in schemas.items()
    ]
