"""A loaded language model, as the server sees it: a child process, and the requests inside it."""

import asyncio
import errno
import itertools
import time
from pathlib import Path

from inference.engine import errors
from inference.engine.child_model import ChildModel
from inference.engine.errors import LoadError, NotReady, QueueFull
from inference.engine.interfaces import Generates
from inference.engine.kind import NO_HOST, Host
from inference.engine.text.constraint import Constraint
from inference.engine.text.generation import Generation
from inference.engine.text.types import Chat, Json, Prompt, Sampling
from inference.kinds.generation import messages
from inference.kinds.generation.grammar.compiler import GrammarCompiler
from inference.kinds.generation.messages import Started, Updates
from registry.contract.specs import DraftReport, Spec

STALL_SECONDS = 300  # A child that has requests is killed if it finishes no step for this long.
_CLIENT_ERRORS = {error.code: error for error in (errors.BadRequest, errors.TooLong)}
_grammars = GrammarCompiler()  # Shared, since a grammar does not depend on the model.


class Generator(ChildModel, Generates):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        assert spec.info.generation
        self.metadata = spec.info.generation
        self._requests: dict[int, Generation] = {}
        self._ids = itertools.count()
        self._listener: asyncio.Task[None] | None = None
        self._last_message_at = 0.0

        source = spec.source
        # Only one server on a machine may load a version. Its claim has the cache folder's name,
        # which is unique to the version. A config file's model takes none, since two config files
        # may give two models the same name.
        name = Path(source.cache_dir).name if source.root else source.path
        try:
            super().__init__(spec, host, f"{__package__}.child", "" if source.place else name)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise LoadError(
                "Another server on this machine has it loaded. One copy already uses every core "
                "and batches all requests, so run one server on each machine, with --replicas."
            ) from None
        started = self._load(spec, Started)
        self.device, self.usage, self._slots = started.device, started.usage, started.slots
        _grammars.add_user(self)

    @property
    def idle(self) -> bool:
        return not self._requests

    @property
    def waiting(self) -> int:
        return max(0, self._unfinished_choices() - self._slots)

    @property
    def draft(self) -> DraftReport | None:
        return self.usage.draft

    def gauges(self) -> dict[str, int]:
        return {"ovms_current_requests": len(self._requests), **self.usage.gauges()}

    def close(self) -> None:
        super().close()
        _grammars.remove_user(self)

    async def compile_grammar(self, constraint: Constraint) -> Json:
        return await _grammars.compile(constraint, self.metadata.vocabulary_size)

    async def generate(
        self, prompts: list[Prompt], sampling: Sampling, grammar: Json | None = None
    ) -> Generation:
        command = messages.Generate(next(self._ids), prompts, sampling, grammar)
        generation = self._submit(command, len(prompts) * sampling.n)
        try:
            accepted = await generation.first_event()
        except BaseException:
            generation.close()
            raise
        assert isinstance(accepted, messages.Accepted)
        generation.prompt_tokens += accepted.prompt_tokens
        generation.thinking = accepted.thinking
        return generation

    async def tokenize(self, texts: list[str], special: bool) -> tuple[list[list[int]], int]:
        tokens = await self._ask(messages.Tokenize(next(self._ids), [*texts], special))
        assert isinstance(tokens, messages.Tokens)
        return tokens.ids, tokens.pad_id

    async def count_tokens(self, chat: Chat) -> int:
        tokens = await self._ask(messages.Tokenize(next(self._ids), [chat], False))
        assert isinstance(tokens, messages.Tokens)
        return len(tokens.ids[0])

    def remember(self, key: str, content: bytes) -> None:
        self._child.send(messages.Remember(next(self._ids), key, content))

    async def recall(self, key: str) -> bytes:
        recalled = await self._ask(messages.Recall(next(self._ids), key))
        assert isinstance(recalled, messages.Recalled)
        return recalled.content

    async def _ask(self, command: messages.Command) -> object:
        request = self._submit(command, 1)
        try:
            return await request.first_event()
        finally:
            request.close()

    def _submit(self, command: messages.Command, choices: int) -> Generation:
        name, settings = self.spec.name, self.spec.source.settings
        if self.fault or (self._listener and self._listener.done()):
            raise self._restarting()
        outstanding = self._unfinished_choices()
        if outstanding and outstanding + choices > self._slots + settings.max_queue_size:
            raise QueueFull(
                f"Model '{name}' has {outstanding} answers running or waiting, and its queue holds "
                f"{settings.max_queue_size}. Try again shortly."
            )
        if not self._requests:
            self._last_message_at = time.monotonic()
        if not self._listener:
            self._listener = self._child.listen(Updates, self._dispatch)
            self._listener.add_done_callback(self._fail_requests)
            self._kill_if_stalled()
        try:
            self._child.send(command)
        except RecursionError:
            raise errors.BadRequest("The request's JSON is nested too deeply.") from None
        self._requests[command.id] = request = Generation(choices, lambda: self._cancel(command.id))
        return request

    def _unfinished_choices(self) -> int:
        return sum(request.unfinished for request in self._requests.copy().values())

    def _cancel(self, request_id: int) -> None:
        if self._requests.pop(request_id, None):
            self._child.send(messages.Cancel(request_id))

    def _fail_requests(self, _listener: object) -> None:
        requests, self._requests = self._requests, {}
        for request in requests.values():
            text = f"The process of model '{self.spec.name}' died. It restarts by itself."
            request.fail(NotReady(text))

    def _dispatch(self, events: Updates) -> None:
        self._last_message_at = time.monotonic()
        for event in events:
            if isinstance(event, messages.Usage):
                self.usage = event
                continue
            if not (request := self._requests.get(event.id)):
                continue  # The request has been cancelled.
            if isinstance(event, messages.Failed):
                refusal = _CLIENT_ERRORS.get(event.code)
                timeout_error = errors.DeadlineExceeded(event.message)
                request.fail(refusal(event.message, event.param) if refusal else timeout_error)
            else:
                request.deliver(event)
            if isinstance(event, messages.Failed) or not request.unfinished:
                del self._requests[event.id]

    def _kill_if_stalled(self) -> None:
        if self._requests and time.monotonic() - self._last_message_at > STALL_SECONDS:
            self._kill_as_hung(STALL_SECONDS)
        elif not self.fault:
            asyncio.get_running_loop().call_later(5, self._kill_if_stalled)
