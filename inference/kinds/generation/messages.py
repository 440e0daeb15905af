"""What the server and its child processes say to each other."""

import msgspec

from inference.engine.text.types import Chat, Delta, Json, Prompt, Sampling
from registry.contract.specs import DraftReport


class Generate(msgspec.Struct, tag=True):
    """Choice `i` answers prompt `i // sampling.n`."""

    id: int
    prompts: list[Prompt]
    sampling: Sampling
    grammar: Json | None = None


class Tokenize(msgspec.Struct, tag=True):
    id: int
    texts: list[str | Chat]
    add_special_tokens: bool


class Remember(msgspec.Struct, tag=True):
    id: int
    key: str
    content: bytes


class Recall(msgspec.Struct, tag=True):
    id: int
    key: str


class Cancel(msgspec.Struct, tag=True):
    id: int


class Usage(msgspec.Struct, frozen=True, tag=True):
    """The state of the pipeline after a step."""

    sequences: int = 0
    cache_bytes: int = 0
    used_bytes: int = 0
    draft: DraftReport | None = None
    guessed_tokens: int = 0  # By the draft model, since it was loaded.
    accepted_tokens: int = 0

    def gauges(self) -> dict[str, int]:
        gauges = {
            "vinoteca_running_sequences": self.sequences,
            "vinoteca_kv_cache_bytes": self.cache_bytes,
            "vinoteca_kv_cache_used_bytes": self.used_bytes,
        }
        if self.draft:
            gauges["vinoteca_draft_tokens_total"] = self.guessed_tokens
            gauges["vinoteca_draft_accepted_tokens_total"] = self.accepted_tokens
        return gauges


class Started(msgspec.Struct, tag=True, array_like=True):
    """The child's first message, unless that is a `Failure`."""

    device: str
    usage: Usage
    slots: int  # How many answers it generates at once.


class Accepted(msgspec.Struct, tag=True):
    id: int
    prompt_tokens: int
    thinking: bool = False  # The template has opened the reasoning for the model.


class Tokens(msgspec.Struct, tag=True):
    id: int
    ids: list[list[int]]
    pad_id: int


class Recalled(msgspec.Struct, tag=True):
    id: int
    content: bytes


class Failed(msgspec.Struct, tag=True):
    id: int
    code: str  # The `code` of a ServingError.
    message: str
    param: str | None = None


class Compiled(msgspec.Struct, frozen=True):
    """The answer of the process that compiles grammars."""

    grammar: Json = {}
    seconds_per_token: float = 0  # A model's compile time, for each token of its vocabulary.
    fault: str = ""
    param: str = ""  # The request's field that holds the faulty schema.


Command = Generate | Tokenize | Remember | Recall | Cancel
Update = Accepted | Delta | Tokens | Recalled | Failed
Updates = list[Update | Usage]  # The child sends this after every step.
