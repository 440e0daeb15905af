"""What a loaded model offers. Code outside a kind's folder knows a servable only by these classes.

`Loaded` is all that the manager needs. Each other class is one capability: a servable inherits
those that it has, and a caller asks with `isinstance`. They are plain classes and not ABCs, since
that test is on the request path and is several times slower for an ABC.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from inference.engine.datatypes import Tensor
from inference.engine.execution.meter import Meter
from inference.engine.execution.slot import Outputs
from inference.engine.execution.steps import Step
from inference.engine.media.image_request import ImageRequest
from inference.engine.media.speech import Sound, SpeechRequest, Transcription, TranscriptionOptions
from inference.engine.tasks import Aggregation, Answer, AnswerOptions, Detection, Entity, Images
from inference.engine.text.constraint import Constraint
from inference.engine.text.generation import Generation
from inference.engine.text.types import Chat, Json, Prompt, Sampling
from registry.contract.classifier_metadata import ClassifierMetadata
from registry.contract.isolation import Placement
from registry.contract.specs import DraftReport, GenerationMetadata, Signature, Spec


class Loaded:
    """Built on any thread, then used from one event loop. Its memory is `spec.info.memory`."""

    spec: Spec
    device: str  # Where it really runs.
    from_cache = False
    fault = ""  # Why it has stopped working. The manager then loads it again.
    members: Sequence[tuple[str, int]] = ()  # The models that it calls; version 0 is the default.
    meter: Meter | None = None  # The manager swaps in a meter that outlives reloads.
    used_at = load_seconds = 0.0  # Set by the pool and the manager.

    @property
    def idle(self) -> bool:
        """No request is waiting or running, so it may be closed."""
        raise NotImplementedError

    @property
    def placement(self) -> Placement:
        return Placement()

    @property
    def draft(self) -> DraftReport | None:
        return None

    @property
    def waiting(self) -> int:
        return 0

    def gauges(self) -> dict[str, int]:
        """Its current load, by metric name. It may be called from any thread."""
        return {}

    def close(self) -> None:
        """Releases what garbage collection would not, such as a child process."""


class TakesTensors(Loaded):
    signature: Signature

    def submit(
        self, tensors: Mapping[str, Tensor], max_seconds: float | None = None
    ) -> asyncio.Future[Outputs]:
        """Queues a request. `max_seconds` can shorten the model's own timeout. To give up on the
        request, cancel the future."""
        raise NotImplementedError

    def run_on_caller_thread(self, tensors: Mapping[str, Tensor]) -> Outputs | None:
        """Runs the request without the queue, and blocks. None means that `submit` must be used."""
        return None


class KeepsSequences(TakesTensors):
    def submit(
        self,
        tensors: Mapping[str, Tensor],
        max_seconds: float | None = None,
        step: Step | None = None,
    ) -> asyncio.Future[Outputs]:
        """Without a `step`, the special inputs among the tensors name the sequence."""
        raise NotImplementedError


class Tokenizes(Loaded):
    async def tokenize(self, texts: list[str], special: bool) -> tuple[list[list[int]], int]:
        """Each text's tokens, and the token to pad with."""
        raise NotImplementedError


class Generates(Tokenizes):
    metadata: GenerationMetadata

    async def compile_grammar(self, constraint: Constraint) -> Json:
        """The `grammar` for `generate`. A schema that cannot be used is a `BadRequest`."""
        raise NotImplementedError

    async def generate(
        self, prompts: list[Prompt], sampling: Sampling, grammar: Json | None = None
    ) -> Generation:
        """Returns once the prompts are accepted, which may be long before they get a slot."""
        raise NotImplementedError

    async def count_tokens(self, chat: Chat) -> int:
        """The length of the chat's prompt, without its images."""
        raise NotImplementedError

    def remember(self, key: str, content: bytes) -> None:
        """Keeps content in the model's process for a while. Empty content deletes the key."""
        raise NotImplementedError

    async def recall(self, key: str) -> bytes:
        """Empty if the key is not known."""
        raise NotImplementedError


class Encoded(NamedTuple):
    values: Tensor  # A vector for each text, or a score for each document.
    tokens: int


class Embeds(Tokenizes):
    async def embed(
        self, texts: list[str], *, truncate: bool | None = None, dimensions: int | None = None
    ) -> Encoded:
        raise NotImplementedError


class Reranks(Tokenizes):
    def check_documents(self, count: int) -> None:
        """Refuses too many documents before any is read."""

    async def rerank(
        self,
        query: str,
        documents: list[str],
        *,
        truncate: bool | None = None,
        max_tokens: int | None = None,
    ) -> Encoded:
        raise NotImplementedError


class Classified(NamedTuple):
    probabilities: Tensor  # A row for each image or text, and a column for each label.
    logits: Tensor  # The same, as the model gave it.
    tokens: int = 0


class Classifies(Loaded):
    """Only the method for what `metadata.takes` may be called."""

    metadata: ClassifierMetadata

    async def classify_images(self, images: Images) -> Classified:
        raise NotImplementedError

    async def classify_texts(self, texts: list[str], *, truncate: bool | None = None) -> Classified:
        raise NotImplementedError

    async def weigh_hypotheses(
        self, text: str, hypotheses: list[str], *, independent: bool
    ) -> Classified:
        """How likely the text entails each. They add up to 1, unless they are `independent`."""
        raise NotImplementedError


class FindsEntities(Loaded):
    async def find_entities(
        self, texts: list[str], aggregation: Aggregation, overlap: int | None = None
    ) -> tuple[list[list[Entity]], int]:
        """Each text's entities, with those labelled O, and the number of tokens."""
        raise NotImplementedError


class AnswersQuestions(Loaded):
    async def answer(
        self, question: str, context: str, options: AnswerOptions
    ) -> tuple[list[Answer], int]:
        """The best answers first, and the number of tokens."""
        raise NotImplementedError


class Detects(Loaded):
    async def detect(self, images: Images, threshold: float | None) -> list[list[Detection]]:
        raise NotImplementedError


class EmbedsImages(Loaded):
    async def embed_images(self, images: Images, *, pool: bool) -> list[Tensor]:
        """For each image, one vector if `pool` is set, or else the model's last hidden state."""
        raise NotImplementedError


class Transcribes(Loaded):
    async def transcribe(
        self, file: bytes, options: TranscriptionOptions, held: ExitStack
    ) -> Transcription:
        """Returns once the file is decoded. The model stays loaded until `held` closes."""
        raise NotImplementedError


class Speaks(Loaded):
    def speak(self, request: SpeechRequest, held: ExitStack) -> AsyncIterator[Sound]:
        """A sound for each sentence. From the first on, it stays usable until `held` closes."""
        raise NotImplementedError


class GeneratesImages(Loaded):
    async def generate_images(self, request: ImageRequest, count: int) -> list[bytes]:
        """The images' files. Each has the seed of the one before it, plus 1."""
        raise NotImplementedError
