"""gRPC's transport: as much of HTTP/2 (RFC 9113) as a gRPC server needs, on the event loop."""
