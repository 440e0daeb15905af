"""Any JSON schema becomes a whole grammar, or is refused with its place."""

import json
import re

from hypothesis import assume, given
from hypothesis import strategies as st

from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.kinds.generation.grammar import keywords
from inference.kinds.generation.grammar.translation import translate
from tests.fuzz.strategies import damaged, examples, mutated

SCHEMAS = [
    {"type": "number", "minimum": -2.5, "exclusiveMaximum": 100},
    {"enum": ["a", 1, 2.5], "pattern": "a", "multipleOf": 0.5, "maxLength": 2},
    {"prefixItems": [{"type": "null"}], "items": {"format": "date"}, "minItems": 1, "maxItems": 3},
    {"properties": {"a": {"$ref": "#/default"}}, "required": ["a"], "default": {"type": "string"}},
    {"$defs": {"a": {"minLength": 1}}, "anyOf": [{"$ref": "#/$defs/a", "type": ["string"]}]},
    {"allOf": [{"patternProperties": {"^a$": True}}, {"propertyNames": {"const": "a"}}]},
]
WORDS = (*sorted(set().union(*keywords.BY_TYPE.values())), "#", "#/properties", "(", "integer")
PATTERNS = damaged(
    r"^(?<n>[^a-cé\d]|\.){1,3}x?$", *"()[]{}|*+?^$-\\", "(?i)", r"\b", r"\S", r"\1", "{9999999999}"
)


@examples(150)
@given(
    st.sampled_from(SCHEMAS).flatmap(lambda schema: mutated(schema, *WORDS))
    | PATTERNS.map(lambda pattern: {"pattern": pattern})
)
def test_every_rule_that_a_grammar_names_is_defined(schema):
    # The body's parser has refused these.
    assume(isinstance(schema, dict) and not re.search(r"NaN|Infinity|\\ud800", json.dumps(schema)))
    try:
        grammar = translate(Constraint(reply=schema))["grammar"]
    except BadRequest as error:
        assert str(error).startswith("At ")
        return
    except RecursionError:  # The compiler's process refuses it as too deep.
        assert "$ref" in json.dumps(schema)
        return
    bare = re.sub(r'"(\\.|[^"\\])*"|\[(\\.|[^\]\\])*\]', " ", grammar)
    assert set(re.findall(r"[^\W\d]\w*", bare)) <= set(re.findall(r"^(\w+) ::=", bare, re.M))
