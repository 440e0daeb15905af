"""Text generation. `generator` lives in the server, and `scheduler` in a child for each model."""
