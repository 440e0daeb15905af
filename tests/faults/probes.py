"""Ways to look inside a running server, and models to try it with."""

import sqlite3
from contextlib import closing

import numpy as np

from inference.engine.runtime import ops
from tests import models
from tests.server import tensor, wait_for

ZEROS = [[0, 0, 0, 0]]


def heavy(amount, megabytes):
    """For zeros, it gives `amount`."""
    weights = np.random.default_rng(0).random((2, 4, megabytes << 15), np.float32)

    def through(x):
        wide = ops.relu(ops.matmul(x, weights[0], False, False))
        return ops.add(ops.matmul(wide, weights[1], False, True), np.float32(amount))

    return models.unary(through)


def gives(server, name, amount):
    reply = server.infer(name, tensor("x", ZEROS))
    return reply.is_success and reply.json()["outputs"][0]["data"] == [amount] * 4


def connect(server):
    return closing(sqlite3.connect(server.data_dir / "registry.sqlite3", timeout=30))


def folder_of(server, name, number=1):
    query = "SELECT folder FROM registry_version JOIN registry_model AS m ON m.id = model_id"
    with connect(server) as database:
        found = database.execute(f"{query} WHERE name = ? AND number = ?", (name, number))
        return found.fetchone()[0]


def child(server, word):
    """Waits for a process of the server's whose command has this word."""
    return wait_for(lambda: server.processes(word))[0]


def unload(server, name):
    server.change(name, enabled=False)
    wait_for(lambda: not server.servables(name))
