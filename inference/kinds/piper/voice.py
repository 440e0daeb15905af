"""A loaded Piper voice. It still answers tensor requests, through the same queue."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

import msgspec
import numpy as np
from msgspec.structs import replace

from inference.engine.check import Candidate
from inference.engine.errors import NotReady
from inference.engine.execution.executors import RestartableExecutor
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import Speaks
from inference.engine.kind import NO_HOST, Host
from inference.engine.media.speech import Sound, SpeechRequest, choose_voice
from inference.engine.task_check import check_task
from inference.kinds.piper import phonemes
from inference.kinds.piper.config import VoiceConfig, read_config
from registry.contract.specs import ModelInfo, Source, Spec

INPUTS = frozenset({"input", "input_lengths", "scales"})
_THREADS = RestartableExecutor(2, "phonemes")  # They bound how many programs run at once.


class Voice(Servable, Speaks):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        self._config = msgspec.convert(spec.info.metadata, VoiceConfig)
        super().__init__(replace(spec, source=_in_fp32(spec.source)), host)
        self.spec = spec  # The manager compares it with the registry's.

    async def speak(self, request: SpeechRequest, held: ExitStack) -> AsyncIterator[Sound]:
        config, scales = self._config, self._config.inference
        default = self.spec.source.settings.default_voice
        speaker = choose_voice(request.voice, list(config.speaker_id_map), default)
        length = scales.length_scale / request.speed
        feed = {"scales": np.array([scales.noise_scale, length, scales.noise_w], np.float32)}
        if self.signature.input("sid"):
            feed["sid"] = np.array([config.speaker_id_map.get(speaker, 0)])
        for sentence in request.sentences:
            runs = await asyncio.wrap_future(
                _THREADS.submit(phonemes.phoneme_ids, sentence, config)
            )
            for ids in runs:
                feed |= {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
                samples = (await self.submit(feed))[0].ravel()
                # As Piper does, each sentence is made as loud as it can be.
                loudest = max(np.abs(samples).max(initial=0), 0.01)
                yield Sound(samples / loudest, config.audio.sample_rate)


def _in_fp32(source: Source) -> Source:
    """In 16 bits, a voice now and then gives a phoneme an endless length, and fails."""
    if "NPU" in source.settings.target_device:
        return source
    properties = {"INFERENCE_PRECISION_HINT": "f32"} | source.settings.plugin_config
    return replace(source, settings=replace(source.settings, plugin_config=properties))


def check_voice(task: str, candidate: Candidate) -> ModelInfo:
    async def try_out(voice: Voice) -> None:
        with suppress(NotReady):  # It speaks once the program is installed, with no new check.
            await anext(voice.speak(SpeechRequest(["Hello."]), ExitStack()))

    candidate = Candidate(_in_fp32(candidate.source), candidate.report, candidate.runtime_reason)
    info = check_task(
        task, candidate, lambda _: (read_config(candidate.source), ""), Voice, try_out
    )
    if info.metadata.get("phoneme_type") == "espeak" and not shutil.which(phonemes.PROGRAM):
        return replace(info, warning=f"{info.warning} {phonemes.MISSING}".strip())
    return info
