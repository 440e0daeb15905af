import numpy as np
import pytest

from inference.engine.runtime import ops
from tests import models


@pytest.fixture(scope="session")
def stocked(server, tmp_path_factory):
    """The shared server, with models that tests call but never change."""
    plus_one = models.adder(1)
    plus_one.set_rt_info("adder", ["model_info", "model_type"])
    plus_one.set_rt_info(224, ["model_info", "resize", "width"])
    ids = models.parameter("ids", [-1], "INT32")
    stock = {
        "plus-one": plus_one,
        "team/pair": models.sum_and_difference(),
        "echo": models.echo(),
        "scalar": models.adder(1, []),
        "ranged": models.adder(1, "[1..2,2..3]"),
        "ids": models.build([ids], doubled=ops.multiply(ids, np.int32(2))),
        "positions": models.positions(limit=16),
    }
    if "daphne" in server.flags:  # Tests of the transport need no more.
        stock = {name: stock[name] for name in ("plus-one", "scalar")}
    folder = tmp_path_factory.mktemp("stock")
    for name, model in stock.items():
        server.upload(name, models.save(model, folder)).raise_for_status()
    for name in stock:
        assert server.settled(f"models/{name}/")["serving"] == [1]
    return server
