"""What a language model is asked and what it answers, in no protocol's terms."""

from inference.kinds.generation.messages import Chat, Delta, Json, Logprob, Prompt, Sampling

__all__ = ["Chat", "Delta", "Json", "Logprob", "Prompt", "Sampling"]
