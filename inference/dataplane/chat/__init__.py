"""Text generation in no protocol's terms: a `ChatRequest` goes in, and `Event`s come out."""
