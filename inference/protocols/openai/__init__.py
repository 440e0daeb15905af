"""OpenAI's API under /v1 and /v3, with the rerank and tokenize routes that OVMS adds."""
