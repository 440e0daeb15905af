"""Works out from a graph what one request could do to the server, or to other requests."""
