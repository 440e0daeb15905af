"""Grammars are tested in the real engine: a model with random weights, sampled at a temperature at
which it writes anything that it is allowed to."""

import asyncio
import itertools
import json
import re
from contextlib import closing

import jsonschema
import numpy as np
import pytest

from inference.engine.errors import BadRequest
from inference.engine.runtime import ov
from inference.engine.text.constraint import Constraint
from inference.engine.text.formats.parser import ReplyParser
from inference.engine.text.formats.reasoning import REASONING_FORMATS
from inference.engine.text.formats.tools import FORMATS
from inference.engine.text.types import Sampling
from inference.kinds.generation.decoding import pipeline
from inference.kinds.generation.grammar import tags
from inference.kinds.generation.grammar.compiler import GrammarCompiler
from inference.kinds.generation.grammar.translation import translate
from inference.kinds.generation.vocabulary import load_vocabulary
from registry.contract.specs import GenerationMetadata
from tests import language_models, models

pytestmark = pytest.mark.full

END = 258
_ids = itertools.count()


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    path = language_models.babbler(tmp_path_factory.mktemp("model") / "model.gguf")
    metadata = GenerationMetadata(context_length=1024, stop_token_ids=(END,))
    engine = pipeline.open_pipeline(models.source(path), metadata).pipeline

    pieces = load_vocabulary(models.source(path)).pieces

    def generate(constraint, count, tokens):
        grammar = tags.to_text(translate(constraint))
        handles = [
            engine.add_request(
                next(_ids),
                ov.Tensor(np.int64([[65]])),
                pipeline.generation_config(
                    Sampling(temperature=100, top_k=0),
                    max_tokens=tokens,
                    seed=seed,
                    stops=(END,),
                    grammar=grammar,
                ),
            )
            for seed in range(count)
        ]
        while engine.has_non_finished_requests():
            engine.step()
        answers = [handle.read_all()[0].generated_ids for handle in handles]
        texts = [
            b"".join(pieces[token] for token in ids[:-1]).decode(errors="replace")
            for ids in answers
            if ids[-1] == END
        ]
        # The engine lets through byte sequences that are not UTF-8, which no real model writes.
        return [text for text in texts if "\ufffd" not in text]

    return generate


@pytest.fixture
def write(generate):
    def write(schema, count=60, tokens=70):
        return [json.loads(text) for text in generate(Constraint(reply=schema), count, tokens)]

    return write


DIGIT, FLAG = {"type": "integer", "minimum": 0, "maximum": 9}, {"type": "boolean"}
TREE = {"type": "array", "maxItems": 1, "items": {"anyOf": [{"type": "null"}, {"$ref": "#"}]}}
SCHEMAS = [
    {"type": "number", "minimum": 0, "maximum": 1},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.001},
    {"type": "number", "minimum": -2.5, "maximum": 100.5},
    {"type": "number", "maximum": -3},
    {"type": "number", "minimum": -1e308, "maximum": 1e308},
    {"type": "integer", "minimum": 17, "maximum": 123},
    {"type": "integer", "minimum": -25},
    {"type": "integer", "exclusiveMinimum": 2.5, "exclusiveMaximum": 7},
    {"type": ["number", "null"], "multipleOf": 1},
    {"type": "string", "minLength": 2, "maxLength": 4},
    {"type": "string", "pattern": r'^[a-c"\\]{2}\d?(x|y\.)$'},
    {"type": "string", "minLength": 6, "maxLength": 7},
    {"type": "string", "pattern": "^(a*|b){2,3}((c{2}d){1,2})+$"},
    {"type": "string", "pattern": "^[a-d]{0,400}e[a-d]{0,400}$"},
    {"type": "string", "pattern": r"^.[^a-z]\D\S$"},
    {"type": "string", "pattern": "^[λ-π]{1,2}é$"},
    *({"type": "string", "format": name} for name in ("date", "ipv4", "ipv6", "uuid")),
    {"enum": ['a"b\n', "é", 0.3, None, {"k": [1]}]},
    {"type": "string", "enum": ["a", 1]},
    {"type": "string", "pattern": "^[^\x00-\x7f¡-\uffff]{2}$"},
    {"const": "\0"},
    {"type": "array", "items": DIGIT, "minItems": 2, "maxItems": 3},
    {"prefixItems": [DIGIT, FLAG], "items": {"type": "null"}, "minItems": 3, "maxItems": 4},
    {"properties": {"a": DIGIT, "b": FLAG, 'c"': DIGIT}, "required": ["b"]},
    {"type": "object", "required": ["a"], "additionalProperties": DIGIT},
    {"propertyNames": {"enum": ["x", "y"]}, "additionalProperties": FLAG, "minProperties": 1},
    {"patternProperties": {r"^\d$": FLAG}, "additionalProperties": False, "maxProperties": 2},
    {"allOf": [{"type": "integer", "minimum": 5}, {"maximum": 8}]},
    {"properties": {"a": DIGIT, "b": FLAG}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    {"$defs": {"a/b": {"type": "integer"}}, "$ref": "#/$defs/a~1b", "minimum": 1, "maximum": 2},
    TREE,
]


@pytest.mark.parametrize("schema", SCHEMAS, ids=json.dumps)
def test_whatever_is_written_satisfies_the_schema(write, schema):
    answers = write(schema)
    assert len(answers) >= 10
    for answer in answers:
        jsonschema.validate(answer, schema, format_checker=jsonschema.FormatChecker())


@pytest.mark.parametrize("tool_format", FORMATS)
def test_a_forced_call_is_in_the_models_own_format_and_fits_its_schema(generate, tool_format):
    properties = {
        "choice": {"enum": ["a b", 1, "2"]},
        "digit": DIGIT,
        "flags": {"type": "array", "items": FLAG, "maxItems": 1},
        "code": {"type": "string", "pattern": r"^\d{2}$"},
    }
    schema = {"properties": properties, "required": ["digit"]}
    constraint = Constraint(calls={"f": schema}, tool_format=tool_format)
    texts = generate(constraint, 12, 400)
    assert len(texts) == 12
    for text in texts:
        thought = REASONING_FORMATS.get(tool_format)
        parser = ReplyParser(reasoning=thought, form=FORMATS[tool_format], schemas={"f": schema})
        call, *arguments = parser.feed(text, last=True)
        assert call == ("call", "f"), text
        jsonschema.validate(json.loads("".join(part.text for part in arguments)), schema)


def test_every_integer_of_a_range_can_be_written(write):
    assert set(write({"type": "integer", "minimum": -3, "maximum": 12}, 400)) == set(range(-3, 13))


@pytest.mark.parametrize("bounds", [{"minimum": 0}, {"minimum": -1, "maximum": 1}])
def test_a_bound_leaves_fractions_possible(write, bounds):
    assert any(0 < number < 1 for number in write({"type": "number", **bounds}, 200))


def test_a_count_that_spans_rounds_is_exact(write):
    schema = {"type": "string", "pattern": "^[aeiou]{199,203}$"}
    assert {len(text) for text in write(schema, tokens=210)} == set(range(199, 204))
    schema = {"type": "string", "pattern": "^[#-Z]{0,130}$"}
    assert max(len(text) for text in write(schema, tokens=140)) == 130
    schema = {"type": "string", "pattern": "^[#-Z]{0,170}$"}
    assert max(len(text) for text in write(schema, tokens=180)) == 170


def test_older_drafts_spellings_are_understood(write):
    pair = {"items": [{"type": "integer", "minimum": 0, "exclusiveMinimum": True, "maximum": 1}]}
    pair["items"].append({"pattern": "^(?<name>a)$"})
    pair["items"].append({"pattern": "^(?<name>b)$", "enum": ["a", "b"]})
    assert write(pair, 5) == [[1, "a", "b"]] * 5


def test_optional_properties_come_in_every_combination(write):
    answers = write({"properties": dict.fromkeys("abc", FLAG)}, 150)
    assert len({tuple(answer) for answer in answers}) == 8


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "nope"}, "$.type"),
        ({"required": "a"}, "$.required"),
        ({"enum": []}, "no value"),
        ({"type": "integer", "minimum": 5, "maximum": 2}, "no value"),
        (
            {"properties": {"a": {"type": "integer", "multipleOf": 5}}},
            "$.properties.a: 'multipleOf'",
        ),
        ({"items": FLAG, "uniqueItems": True}, "'uniqueItems'"),
        ({"not": FLAG}, "'not'"),
        ({"$ref": "#"}, "back to itself"),
        ({"anyOf": [FLAG, {"$ref": "#"}]}, "back to itself"),
        ({"$ref": "other.json"}, "not a place"),
        ({"$ref": "#/default", "default": {"type": "letter"}}, "At #/default.type: 'letter'"),
        ({"$ref": "#/properties", "properties": {"anyOf": {}}}, "At #/properties.anyOf"),
        ({"pattern": "("}, "regular expression"),
        ({"enum": ["a"], "pattern": r"\p{L}"}, "regular expression"),
        ({"enum": [10**400], "multipleOf": 0.5}, "too large"),
        ({"pattern": r"(?=a)\w"}, "look-around"),
        ({"pattern": "a*", "minLength": 1}, "allows an empty string"),
        ({"enum": [{}], "required": ["a"]}, "beside 'enum'"),
        ({"pattern": "a+", "maxLength": 3}, "beside a pattern"),
        ({"allOf": [{"pattern": "a"}, {"pattern": "b"}]}, "two values of 'pattern'"),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(schema, words):
    with pytest.raises(BadRequest, match=re.escape(words)):
        translate(Constraint(reply=schema))


def test_a_schema_that_would_hold_a_model_up_is_refused_and_the_next_is_not():
    costly = {f"a{n}": {"pattern": f"^[a-z{n} ]{{1,8}}[A-Z{n}]{{8}}$"} for n in range(30)}

    async def main(compiler):
        with pytest.raises(BadRequest, match="too long to compile"):
            await compiler.compile(Constraint(reply={"properties": costly}), 10**7)
        return await compiler.compile(Constraint(reply=FLAG), 1000)

    with closing(GrammarCompiler()) as compiler:
        assert asyncio.run(main(compiler)) == translate(Constraint(reply=FLAG))
