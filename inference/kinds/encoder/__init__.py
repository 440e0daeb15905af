"""Embedding and rerank models: a tensor model, with a tokenizer before it."""
