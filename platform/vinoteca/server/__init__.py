"""The serving processes: their ports, their ASGI servers and how they stop."""
