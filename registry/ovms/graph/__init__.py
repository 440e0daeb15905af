"""Reads the graph.pbtxt that wraps a language, embedding or rerank model."""
