"""Protocol-neutral text generation: a `ChatRequest` goes in, and `Event`s come out."""
