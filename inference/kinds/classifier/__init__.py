"""Classifiers: a tensor model, with images or a tokenizer before it and labels after it."""
