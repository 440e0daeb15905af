import asyncio
import json

import numpy as np
import pytest

from inference.engine.errors import InvalidInput, LoadError
from inference.engine.execution.servable import Servable
from inference.engine.runtime import ops
from registry.contract.serving import Settings
from registry.contract.validation import check_settings
from registry.errors import BadSetting
from tests import classifiers, models


@pytest.fixture
def load(tmp_path):
    def load(model, mapping=None, **settings):
        path = models.save(model, tmp_path)[0]
        if mapping is not None:
            text = mapping if isinstance(mapping, str) else json.dumps(mapping, indent=1)
            path.with_name("Mapping_Config.JSON").write_text(text, "utf-8-sig", newline="\r\n")
        return Servable(models.unchecked(path, **settings))

    return load


def run(servable, **tensors):
    async def send():
        return await servable.submit(tensors)

    return asyncio.run(send())


def described(servable):
    signature = servable.signature
    return [f"{s.name} {s.shape_text}" for s in signature.inputs + signature.outputs]


def convolution():
    weights = np.ones((2, 3, 1, 1), np.float32)
    return models.unary(
        lambda x: ops.convolution(x, weights, [1, 1], [0, 0], [0, 0], [1, 1]), (1, 3, 4, 4)
    )


def test_colours_are_converted_before_mean_and_scale(load):
    servable = load(
        models.adder(0, (1, 3, 1, 1)),
        layout="NHWC:NCHW",
        precision="uint8:fp32",
        color_format="bgr:rgb",
        mean="[1, 2, 3]",
        scale="(1,2,4)",
    )
    (spec,) = servable.signature.inputs
    assert (spec.datatype, spec.shape_text, spec.layout) == ("UINT8", "[1, 1, 1, 3]", "NHWC")
    assert run(servable, x=np.uint8([[[[43, 22, 0]]]]))[0].ravel().tolist() == [-1, 10, 10]


def test_one_number_needs_no_layout_and_an_images_layout_is_guessed(load):
    flat = load(models.adder(0), mean="1", scale="2")
    assert run(flat, x=np.float32([[1, 3, 5, 7]]))[0].tolist() == [[0, 1, 2, 3]]
    image = load(models.adder(0, (1, 3, 2, 2)), mean="[1,2,3]")
    assert run(image, x=np.zeros((1, 3, 2, 2), "f"))[0][0, :, 0, 0].tolist() == [-1, -2, -3]


def test_a_format_in_planes_has_an_input_for_each(load):
    servable = load(models.adder(0, (1, 4, 4, 3)), color_format="NV12_2:RGB")
    assert described(servable)[:2] == ["x/Y [1, 4, 4, 1]", "x/UV [1, 2, 2, 2]"]


def test_a_classifier_leaves_the_arithmetic_to_these_settings(tmp_path):
    folder = classifiers.colours(tmp_path)
    model = classifiers.load(folder, color_format="BGR:RGB", mean="[10,0,0]", scale="10")
    probabilities = classifiers.classify(model, classifiers.plain((10, 20, 30)))
    np.testing.assert_allclose(probabilities[0], classifiers.softmax([0, 2, 3]), atol=1e-2)


@pytest.mark.parametrize(
    ("model", "settings", "says"),
    [
        (models.sum_and_difference, {"scale": "2"}, "scale needs a model with one input"),
        (lambda: models.adder(0), {"mean": "[1,2,3,4]"}, "Set the model's layout"),
        (convolution, {"mean": "[1,2]"}, "The mean does not suit"),
        (convolution, {"mapping": "{"}, "not valid JSON"),
        (convolution, {"mapping": {"inputs": {"x": 1}}}, "Mapping_Config.JSON' is not valid"),
        (models.sum_and_difference, {"mapping": {"inputs": {"a": "b"}}}, "two inputs named 'b'"),
    ],
)
def test_what_does_not_suit_the_model_is_explained(load, model, settings, says):
    with pytest.raises(LoadError, match=says):
        load(model(), **settings)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("mean", value) for value in ("a", "[1,2", "[]", "127,5", "nan", "1e99")),
        ("scale", "[1,0,1]"),
        *(("color_format", value) for value in ("RGB", "RGB:CMYK", "RGB:BGR:RGB")),
        *(("precision", value) for value in ("fp32", "uint4:fp32")),
    ],
)
def test_a_malformed_setting_is_refused_for_any_model(field, value):
    with pytest.raises(BadSetting) as raised:
        check_settings(Settings(**{field: value}))
    assert raised.value.field == field


@pytest.mark.parametrize("name", ["x", "image"])
def test_settings_may_use_either_name_of_a_mapped_tensor(load, name):
    mapping = {"inputs": {"x": "image", "absent": "z"}, "outputs": {"y": "größe"}}
    layout = {name: "NHWC:NCHW", "größe": "NHWC:NCHW"}
    servable = load(convolution(), mapping, layout=layout, shape={name: "(1,5,6,3)"})
    assert described(servable) == ["image [1, 5, 6, 3]", "größe [1, 5, 6, 2]"]


def test_a_mapping_can_swap_names_and_part_a_shared_tensor(load):
    swapped = load(models.sum_and_difference(), {"inputs": {"a": "b", "b": "a"}})
    assert run(swapped, a=np.float32([[1]]), b=np.float32([[5]]))[1].tolist() == [[4]]
    mapping = {"inputs": {"x": "in"}, "outputs": {"x": "out"}}
    assert described(load(models.passthrough([2]), mapping)) == ["in [2]", "out [2]"]
    turned = load(models.passthrough([1, 3, 4, 5]), mapping, layout={"in": "NHWC:NCHW"})
    assert described(turned) == ["in [1, 4, 5, 3]", "out [1, 3, 4, 5]"]


@pytest.mark.parametrize(
    ("settings", "wanted", "sent"),
    [
        ({}, "x [-1, 3, -1, -1]", (2, 3, 5, 7)),
        ({"layout": "NHWC:NCHW"}, "x [-1, -1, -1, 3]", (2, 5, 7, 3)),
        ({"layout": "NHWC:NCHW", "mean": "[0,0,0]"}, "x [-1, -1, -1, 3]", (2, 5, 7, 3)),
    ],
)
def test_auto_opens_every_axis_but_a_convolutions_channels(load, settings, wanted, sent):
    servable = load(convolution(), shape="auto", **settings)
    assert described(servable)[0] == wanted
    np.testing.assert_array_equal(run(servable, x=np.ones(sent, "f"))[0], np.full((2, 2, 5, 7), 3))
    with pytest.raises(InvalidInput, match="expected"):
        run(servable, x=np.ones((1, 2, 2, 2), "f"))


def test_a_bare_auto_is_for_every_input(load):
    a, b = models.parameter("a", [1, 2]), models.parameter("b", [1, 2])
    servable = load(models.build([a, b], y=ops.add(a, b)), shape="auto")
    assert described(servable) == ["a [-1, -1]", "b [-1, -1]", "y [-1, -1]"]
