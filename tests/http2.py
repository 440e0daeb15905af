"""A gRPC client that can misbehave. The h2 library checks every frame that the server sends."""

import socket
from collections import defaultdict

import h2.connection
import h2.events
from h2.settings import SettingCodes

INFER = "/inference.GRPCInferenceService/ModelInfer"
STREAM_INFER = "/inference.GRPCInferenceService/ModelStreamInfer"
WATCH = "/grpc.health.v1.Health/Watch"


def prefixed(message):
    data = message.SerializeToString()
    return len(data).to_bytes(5) + data


def request_headers(path, **more):
    usual = {":method": "POST", ":scheme": "http", ":authority": "127.0.0.1", ":path": path}
    usual |= {"content-type": "application/grpc", "te": "trailers"}
    return list((usual | {name.replace("_", "-"): value for name, value in more.items()}).items())


class Client:
    def __init__(self, server, *, reads=True, **settings):
        """Without `reads`, it gives the server no more credit."""
        self.socket = socket.create_connection(("127.0.0.1", server.grpc_port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2, self._reads = h2.connection.H2Connection(), reads
        self.h2.initiate_connection()
        self.h2.update_settings({SettingCodes[name]: value for name, value in settings.items()})
        self.headers, self.data = defaultdict(dict), defaultdict(bytes)
        self.ended, self.resets, self.farewell, self._pongs = set(), {}, None, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def open(self, path=INFER, **headers):
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, request_headers(path, **headers))
        return stream

    def send(self, stream, data, *, end=False, piece=16_000, padding=None):
        for start in range(0, len(data), piece):
            self.until(lambda: self.h2.local_flow_control_window(stream) > piece + (padding or 0))
            self.h2.send_data(stream, data[start : start + piece], pad_length=padding)
        if end:
            self.h2.end_stream(stream)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def round_trip(self):
        before = self._pongs
        self.h2.ping(bytes(8))
        self.until(lambda: self._pongs > before)

    def status(self, stream):
        """gRPC's status number, and our error code."""
        self.until(lambda: stream in self.ended)
        given = self.headers[stream]
        return int(given["grpc-status"]), given.get("vinoteca-error-code")

    def until(self, condition):
        while not condition():
            self.flush()
            data = self.socket.recv(1 << 20)
            assert data, f"closed: {self.farewell}"
            for event in self.h2.receive_data(data):
                self._note(event)

    def _note(self, event):
        match event:
            case h2.events.ResponseReceived() | h2.events.TrailersReceived():
                self.headers[event.stream_id] |= {k.decode(): v.decode() for k, v in event.headers}
            case h2.events.DataReceived():
                self.data[event.stream_id] += event.data
                if self._reads:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case h2.events.StreamEnded():
                self.ended.add(event.stream_id)
            case h2.events.StreamReset():
                self.resets[event.stream_id] = event.error_code
            case h2.events.PingAckReceived():
                self._pongs += 1
            case h2.events.ConnectionTerminated():
                self.farewell = event
