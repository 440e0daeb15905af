"""Hugging Face's inference tasks, as `InferenceClient(model=URL)` sends them."""
