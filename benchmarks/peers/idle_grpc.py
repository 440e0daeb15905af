"""grpcio's asyncio server with a handler that does nothing, to show what the library costs."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import uvloop
from tritonclient.grpc import service_pb2

from benchmarks import processes
from benchmarks.processes import HOST, Server
from benchmarks.sample import Sample


@contextmanager
def serve(sample: Sample) -> Iterator[Server]:
    """It gives the sample's answer to every call, unread."""
    reply = service_pb2.ModelInferResponse(
        outputs=[{"shape": sample.expected.shape}], raw_output_contents=[sample.expected.tobytes()]
    )
    port, grpc_port = processes.free_port(), processes.free_port()
    command = [sys.executable, "-m", __name__, str(port), str(grpc_port)]
    with processes.start(
        "grpcio", [*command, reply.SerializeToString().hex()], port=port, env={}
    ) as server:
        server.grpc_port = grpc_port
        yield server


async def main(port: str, grpc_port: str, reply: bytes) -> None:
    async def answer(request: bytes, context: object) -> bytes:
        return reply

    async def say_ready(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        writer.close()

    server = grpc.aio.server()
    handlers = {"ModelInfer": grpc.unary_unary_rpc_method_handler(answer)}
    service = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", handlers)
    server.add_generic_rpc_handlers([service])
    server.add_insecure_port(f"{HOST}:{grpc_port}")
    await server.start()
    await (await asyncio.start_server(say_ready, HOST, int(port))).serve_forever()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], sys.argv[2], bytes.fromhex(sys.argv[3])))
