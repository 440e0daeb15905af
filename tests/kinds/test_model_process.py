"""What clients send reaches a language model's child processes unchanged."""

import asyncio
from contextlib import closing

import psutil
import pytest

from inference.engine.errors import BadRequest
from inference.engine.text.constraint import Constraint
from inference.engine.text.types import Chat, Sampling
from inference.kinds.generation.generator import Generator
from registry.contract.specs import Spec
from tests import language_models, models

HUGE = 10**30
TEMPLATE = "{{ extra | default(0) | tojson }}"


async def echoed(model, prompt):
    generation = await model.generate([prompt], Sampling(max_tokens=1, echo=True))
    with closing(generation):
        return (await anext(generation))[0].text


def test_values_that_messagepack_lacks_reach_the_children_and_both_end_with_the_model(tmp_path):
    path = language_models.babbler(tmp_path / "m.gguf", template=TEMPLATE)
    source, info = models.source(path), models.inspect(path)
    others = set(psutil.Process().children())
    deep = []
    for _ in range(5000):
        deep = [deep]

    def chat(extra):
        return Chat([{"role": "user", "content": "a"}], variables={"extra": extra})

    async def main(model):
        assert await echoed(model, chat({"n": HUGE})) == f'{{"n": {HUGE}}}'
        assert await echoed(model, chat({1: (1.0, 2)})) == '{"1": [1.0, 2]}'
        with pytest.raises(BadRequest, match=f"has no token {HUGE}"):
            await echoed(model, [HUGE])
        with pytest.raises(BadRequest, match="nested too deeply"):
            await echoed(model, chat(deep))
        with pytest.raises(UnicodeEncodeError):
            await echoed(model, "\ud83d")
        assert str(HUGE) in str(await model.compile_grammar(Constraint(reply={"const": HUGE})))
        assert await echoed(model, "still here") == "still here"
        assert len(set(psutil.Process().children()) - others) == 2

    with closing(Generator(Spec(name="m", version=1, source=source, info=info, job=1))) as model:
        asyncio.run(main(model))
    assert set(psutil.Process().children()) <= others
