"""From a sentence to the numbers that a Piper voice reads. It blocks.

espeak-ng is under the GPL, so it is called as a program, and never linked.
"""

import re
import subprocess
import textwrap
import unicodedata

from inference.engine.errors import NotReady, ServingError
from inference.kinds.piper.config import VoiceConfig

PROGRAM = "espeak-ng"
MISSING = (
    f"To speak, this voice needs the program {PROGRAM} on the server's PATH. Install it, as with "
    f"`apt install {PROGRAM}` or `brew install {PROGRAM}`."
)
_START, _PAD, _END = "^_$"
_SECONDS = 30
_MAX_PHONEMES = 500  # A voice's memory grows with their square.
# The program drops punctuation, from which a voice takes its pauses and its intonation.
_CLAUSE = re.compile(r"""(.+?)(?:([,;:])\s+|([.!?,;:]?)[.!?…"')\]\s]*\Z)""", re.S)
_LANGUAGE_SWITCH = re.compile(r"\([\w-]+\)")


def phoneme_ids(sentence: str, config: VoiceConfig) -> list[list[int]]:
    """Several runs if the sentence is long to say, as one of digits is."""
    if config.phoneme_type == "text":
        phonemes = sentence.casefold()
    else:
        clauses = _CLAUSE.findall(sentence)
        phonemes = " ".join(
            _ipa(text, config.espeak.voice) + inner + last for text, inner, last in clauses
        )
    return [_ids(run, config) for run in textwrap.wrap(phonemes, _MAX_PHONEMES) or [""]]


def _ids(phonemes: str, config: VoiceConfig) -> list[int]:
    letters = unicodedata.normalize("NFD", phonemes)
    mapped = [each for letter in letters for each in config.phoneme_map.get(letter, [letter])]
    ids = config.phoneme_id_map
    known = [each for each in mapped if each in ids and each not in (_START, _PAD, _END)]
    return [*(n for each in (_START, *known) for n in (*ids[each], *ids[_PAD])), *ids[_END]]


def _ipa(text: str, voice: str) -> str:
    # The program reads control characters as commands, and [[ as the start of phonemes.
    plain = re.sub(r"[\x00-\x1f]|(?<=\[)(?=\[)", " ", text)
    command = [PROGRAM, "-q", "--ipa", "-b", "1", "-v", voice, "--stdin"]
    try:
        done = subprocess.run(
            command, input=plain.encode(), capture_output=True, timeout=_SECONDS, check=True
        )
    except FileNotFoundError:
        raise NotReady(MISSING) from None
    except subprocess.SubprocessError as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()[:200]
        raise ServingError(
            f"{PROGRAM} could not read the text with its voice '{voice}'. {said}"
        ) from None
    return " ".join(_LANGUAGE_SWITCH.sub("", done.stdout.decode(errors="replace")).split())
