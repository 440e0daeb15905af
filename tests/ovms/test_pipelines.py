import asyncio
import re
from contextlib import closing

import msgspec
import numpy as np
import pytest

from inference.engine.datatypes import strings
from inference.engine.errors import DeadlineExceeded, InvalidInput, NoResult, NotReady, ServingError
from inference.engine.lifecycle.pool import Pool
from inference.engine.runtime import ops
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, Route, Snapshot, Source, Spec
from registry.errors import Rejected
from registry.pipelines.checking import signature_of
from registry.pipelines.definition import Blueprint
from registry.pipelines.drawing import HEIGHT, WIDTH, draw
from tests import models
from tests.ovms.files import node, pipeline
from tests.server import wait_for

NODES = """
import threading

both = threading.Barrier(2)

def call(inputs, params):
    return {"y": eval(params["y"], globals(), inputs)}
"""
SPLIT = {"demultiply_count": -1}


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    def fan(x):  # Three slices: the input times 1, 2 and 3.
        return ops.multiply(ops.unsqueeze(x, np.int64(0)), np.float32([[[1]], [[2]], [[3]]]))

    built = {
        "plus": models.adder(1),
        "wide": models.adder(1, [-1, 5]),
        "pair": models.sum_and_difference(),
        "fan": models.unary(fan),
        "total": models.unary(lambda x: ops.reduce_sum(x, np.int64(0)), (-1, -1, 4)),
    }
    folder = tmp_path_factory.mktemp("stock")
    specs = {name: models.spec(model, folder, name) for name, model in built.items()}
    narrow = models.unchecked(specs["plus"].source.path, "narrow", max_queue_size=4, nireq=1)
    return specs | {"narrow": narrow}


@pytest.fixture
def check(stock, tmp_path):
    (tmp_path / "nodes.py").write_text(NODES)

    def checked(definition, gives=("FP32", "(-1,4)"), function="call", takes=("FP32", "(-1,4)")):
        library = {
            "name": "py",
            "base_path": f"{tmp_path}/nodes.py:{function}",
            "inputs": {"x": dict(zip(("datatype", "shape"), takes, strict=True))},
            "outputs": {"y": dict(zip(("datatype", "shape"), gives, strict=True))},
        }
        stored = {"definition": definition, "libraries": {"py": library}}
        blueprint = msgspec.convert(stored, Blueprint)
        members = {(name, 0): spec.info.signature for name, spec in stock.items()}
        return ModelInfo(signature=signature_of(blueprint, members), pipeline=blueprint)

    return checked


@pytest.fixture
def run(stock, check):
    def infer(definition, x, within=None, clients=1, **library):
        info = check(definition, **library)
        source = Source(path="", settings=Settings(), cache_dir="")
        specs = {name: stock[name] for name, _ in info.pipeline.definition.members}
        specs["p"] = Spec(name="p", version=1, source=source, info=info, job=0)
        pool.apply(Snapshot(1, {name: Route({1: spec}) for name, spec in specs.items()}))
        wait_for(lambda: pool.ready)

        async def ask():
            servable, given = pool.catalogue.find("p"), x if x.dtype.hasobject else np.float32(x)
            sent = [servable.submit({"x": given}, within) for _ in range(clients)]
            return await asyncio.gather(*sent)

        outputs = asyncio.run(ask())[-1]
        for spec, tensor in zip(info.signature.outputs, outputs, strict=True):
            assert all(d.allows(n) for d, n in zip(spec.shape, tensor.shape, strict=True))
        return outputs

    with closing(Pool()) as pool:
        yield infer


def python(name, expression, keys=None, x="request.x"):
    return node(name, "custom py", keys={"params": {"y": expression}, **(keys or {})}, x=x)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_branches_run_at_once_and_join(run):
    definition = pipeline(
        node("join", "pair", "sum difference", a="left.y", b="more.y"),
        python("left", "(both.wait(30), x * 2)[1]"),
        python("right", "(both.wait(30), x)[1]"),
        node("more", "plus", x="right.y"),
        total="join.sum",
        gap="join.difference",
        same="request.x",
    )
    x = ramp(2, 4)
    np.testing.assert_equal(run(definition, x), [3 * x + 1, x - 1, x])


@pytest.mark.parametrize("count", [700, -1, 0])
def test_a_request_is_split_into_more_slices_than_a_queue_holds(run, count):
    definition = pipeline(
        node("n", "plus", x="request.x"), keys={"demultiply_count": count}, y="n.y"
    )
    np.testing.assert_equal(run(definition, ramp(700, 1, 4)), [ramp(700, 1, 4) + 1])


def test_the_slices_of_many_requests_wait_for_room_in_their_models_queue(run):
    definition = pipeline(node("n", "narrow", x="request.x"), keys=SPLIT, y="n.y")
    np.testing.assert_equal(run(definition, ramp(9, 1, 4), clients=8), [ramp(9, 1, 4) + 1])


def test_nested_slices_are_gathered_innermost_first(run):
    definition = pipeline(
        node("fan", "fan", keys={"demultiply_count": 3}, x="request.x"),
        node("each", "pair", "sum", a="fan.y", b="request.x"),
        node("total", "total", keys={"gather_from_node": "fan"}, x="each.sum"),
        keys={"demultiply_count": 2},
        slices="each.sum",
        totals="total.y",
    )
    x = ramp(2, 1, 4)
    np.testing.assert_equal(run(definition, x), [np.stack([2 * x, 3 * x, 4 * x], axis=1), 9 * x])


@pytest.mark.parametrize("rows", [0, 1, 3])
@pytest.mark.parametrize("picked", ["x[x[:, 0] > 0, None]", "[[row] for row in x if row[0]]"])
def test_the_data_decides_the_number_of_slices(run, rows, picked):
    definition = pipeline(python("pick", picked, SPLIT), node("n", "plus", x="pick.y"), y="n.y")
    x = np.concatenate([ramp(rows, 4) + 1, np.zeros((1, 4))])
    if rows:
        np.testing.assert_equal(run(definition, x, gives=("FP32", "(-1,1,4)")), [x[:-1, None] + 1])
    else:
        with pytest.raises(NoResult):
            run(definition, x, gives=("FP32", "(-1,1,4)"))


def test_a_custom_node_may_return_texts(run):
    (y,) = run(pipeline(python("n", "['é', b'b']"), y="n.y"), ramp(1, 4), gives=("BYTES", "(-1)"))
    np.testing.assert_equal(y, strings(["é".encode(), b"b"]))


def test_a_custom_node_takes_a_file_that_ends_in_zeros(run):
    files, kind = strings([b"RIFF\0\0"]), ("BYTES", "(-1)")
    (y,) = run(pipeline(python("n", "x"), y="n.y"), files, takes=kind, gives=kind)
    assert y.tolist() == [b"RIFF\0\0"]


@pytest.mark.parametrize(
    ("expression", "library", "error", "text"),
    [
        ("int('a')", {}, InvalidInput, "Node 'n' of 'p': invalid literal"),
        ("x.fill(0)", {}, InvalidInput, "read-only"),
        ("secret", {}, ServingError, "log has the details"),
        ("exit()", {}, ServingError, "log has the details"),
        ("x[0]", {}, ServingError, r"FP32 \[-1, 4\]. It has the shape \[4\]"),
        ("x + 0.5", {"gives": ("INT32", "(-1,4)")}, ServingError, "do not fit"),
        ("x * 1e5", {"gives": ("FP16", "(-1,4)")}, ServingError, "do not fit"),
        ("[[None] * 4]", {}, ServingError, "of the type object"),
        ("[[10**400] * 4]", {}, ServingError, "of the type object"),
        ("x * 1j", {}, ServingError, "of the type complex64"),
        ("[1]", {"gives": ("BYTES", "(-1)")}, ServingError, "must return"),
        ("x", {"function": "other"}, NotReady, "no function named 'other'"),
        ("threading.Event().wait(0.2)", {"within": 0.01}, DeadlineExceeded, "0.01 s"),
    ],
)
def test_a_custom_nodes_fault_is_named(run, expression, library, error, text):
    with pytest.raises(ServingError, match=text) as raised:
        run(pipeline(python("n", expression), y="n.y"), ramp(1, 4), **library)
    assert raised.type is error


def test_slices_of_different_shapes_cannot_be_gathered(run):
    definition = pipeline(python("n", "x[: int(x[0, 0] > 0) + 1]"), keys=SPLIT, y="n.y")
    with pytest.raises(InvalidInput, match=r"\[1, 4\] and \[2, 4\]"):
        run(definition, ramp(2, 2, 4))


FIRST = node("a", "plus", x="request.x")
FAN = node("a", "fan", keys={"demultiply_count": 3}, x="request.x")


@pytest.mark.parametrize(
    ("nodes", "fault"),
    [
        ([FIRST, node("b", "wide", x="a.y")], "takes 'x' as FP32 [-1, 5], but 'a' gives 'y' as"),
        ([FIRST, node("b", "total", x="a.y")], "FP32 [-1, -1, 4], but"),
        ([FIRST, node("b", "pair", "y", a="a.y")], "is given a, but 'pair' takes a, b"),
        ([FIRST, node("b", "pair", "y", a="a.y", b="a.y")], "gives sum, difference"),
        ([FIRST, node("b", "plus", x="a.z")], "reads 'z' from 'a', which gives y"),
        ([FIRST, node("b", "plus", x="c.y")], "'c', which is no node"),
        ([FIRST, node("b", "plus", x="request.x")], "Nothing reads from 'a'"),
        ([FIRST, FIRST, node("b", "plus", x="a.y")], "two nodes named 'a'"),
        ([node("a", "pair", a="request.x", b="b.y"), node("b", "plus", x="a.y")], "cycle"),
        ([FIRST, node("b", "plus", keys={"type": "custom"}, x="a.y")], "library_name alone"),
        ([FIRST, node("b", "plus", keys={"gather_from_node": "a"}, x="a.y")], "is not split"),
        ([FAN | {"demultiply_count": 2}, node("b", "plus", x="a.y")], "into 2 slices"),
        ([FAN, node("b", "fan", keys=SPLIT, x="a.y")], "only one"),
        ([FAN, node("b", "fan", keys={"demultiply_count": 4000}, x="a.y")], "10,000 slices"),
        ([FAN, FAN | {"name": "c"}, node("b", "pair", a="a.y", b="c.y")], "joins the slices"),
        (
            [FIRST, node("c", "wide", x="request.x"), node("b", "pair", a="a.y", b="c.y")],
            "but another node takes it as",
        ),
    ],
)
def test_a_pipeline_that_cannot_work_is_refused_with_the_reason(check, nodes, fault):
    with pytest.raises(Rejected, match=re.escape(fault)):
        check(pipeline(*nodes, y="b.y"))


def test_an_input_takes_what_all_its_readers_take(check):
    joined = node("b", "pair", "sum", a="request.x", b="a.y")
    info = check(pipeline(FIRST, joined, keys={"demultiply_count": 5}, y="b.sum"))
    assert info.signature.inputs[0].shape_text == "[5, -1, 4]"
    assert info.signature.outputs[0].shape_text == "[5, -1, -1]"


def test_the_drawing_has_every_node_and_link_and_no_overlap(check):
    nodes = FIRST, node("c", "plus", x="request.x"), node("b", "pair", "sum", a="a.y", b="c.y")
    drawing = draw(check(pipeline(*nodes, y="b.sum", x="request.x")).pipeline.definition)
    assert [box.title for box in drawing.boxes] == ["Request", "a", "c", "b", "Response"]
    assert len(drawing.arrows) == 6
    for index, one in enumerate(drawing.boxes):
        assert 0 <= one.x <= drawing.width - WIDTH and one.y <= drawing.height - HEIGHT
        for other in drawing.boxes[:index]:
            assert abs(one.x - other.x) > WIDTH or abs(one.y - other.y) > HEIGHT
