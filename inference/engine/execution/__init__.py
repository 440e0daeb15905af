"""Runs requests on a compiled graph: the queue, batches and infer slots."""
