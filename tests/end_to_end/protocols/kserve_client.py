"""Prints what KServe's clients get. A program of its own: their messages and Triton's have the
same names, and protobuf takes only one set."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig


def request(model, binary):
    x = InferInput("x", [1, 4], "FP32")
    x.set_data_from_numpy(np.float32([[0, 1, 2, 3]]), binary_data=binary)
    return InferRequest(model, [x], request_id="mine")


async def scan(client, *place, infer):
    replies = [await infer(request("plus-one", binary)) for binary in (False, True)]
    return {
        "live": await client.is_server_live(*place),
        "ready": await client.is_server_ready(*place),
        "models": [await client.is_model_ready(*place, name) for name in ("plus-one", "none")],
        "replies": [[each.id, each.outputs[0].as_numpy().tolist()] for each in replies],
    }


async def main(url, address):
    async with (
        InferenceRESTClient(RESTConfig(protocol="v2")) as rest,
        InferenceGRPCClient(address) as grpc,
    ):
        results = {
            "rest": await scan(rest, url, infer=lambda r: rest.infer(url, r, r.model_name)),
            "grpc": await scan(grpc, infer=grpc.infer),
        }
    print(json.dumps(results))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
