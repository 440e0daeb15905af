"""HTTP over bare sockets, for clients that misbehave."""

import json
import socket
from http.client import HTTPResponse

import numpy as np


def connect(server, data=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    connection.sendall(data)
    return connection


def head(path, *headers):
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def post(path, body, *headers):
    return head(path, f"Content-Length: {len(body)}", *headers) + body


def inference(model, shape):
    """Zeros, as bytes in both directions."""
    data = np.zeros(shape, np.float32).tobytes()
    x = {"name": "x", "datatype": "FP32", "shape": shape}
    x["parameters"] = {"binary_data_size": len(data)}
    text = json.dumps({"inputs": [x], "parameters": {"binary_data_output": True}}).encode()
    length = f"Inference-Header-Content-Length: {len(text)}"
    return post(f"/v2/models/{model}/infer", text + data, length)


def reply(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()
