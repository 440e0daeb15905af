"""Reads what people type or paste for a Hugging Face repository: its id, or a link into it."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from registry.errors import BadSetting, Rejected
from registry.importers.hub_files import GRAPH_SUFFIXES

# An owner's name may hold dots too, so without a scheme only these hosts count as hosts.
_HOST = re.compile(r"https?://[^/]+/|hf://|(www\.)?(huggingface|hf)\.co/", re.IGNORECASE)
_PATH = re.compile(
    r"(?P<repository>(\w[\w.-]{0,95}/)??\w[\w.-]{0,95})"
    r"(/(tree|blob|resolve|raw|commits?)/(?P<revision>refs/(pr|convert)/[^/]+|[^/]+)"
    r"(/(?P<path>.+))?)?",
    re.ASCII,
)
_NOT_MODELS = ("datasets/", "spaces/", "collections/")


class Address(NamedTuple):
    repository: str
    revision: str
    file: str


def parse(source: str, *, revision: str = "", file: str = "") -> Address:
    """A link may name a revision and a file, which must then agree with the arguments."""
    text, query = source.strip(), ""
    if host := _HOST.match(text):
        text, _, query = text[host.end() :].partition("#")[0].partition("?")
    if host and text.startswith(_NOT_MODELS):
        raise Rejected(f"{source[:200]!a} is not a model's page. Give a model's id, as owner/name.")
    if not (match := _PATH.fullmatch(text.strip("/"))):
        raise Rejected(
            f"{source[:200]!a} is not a repository's id. Write it as owner/name, or paste the "
            "link to its page."
        )
    linked_revision = unquote(match["revision"] or "")
    if revision and linked_revision == "main":  # Every link to a file names some branch.
        linked_revision = ""
    # The page of a GGUF repository shows the chosen quantization under this parameter.
    path = unquote(match["path"] or "") or parse_qs(query).get("show_file_info", [""])[0]
    address = Address(
        repository=match["repository"].removesuffix(".git"),
        revision=_agreed("revision", revision, linked_revision),
        file=_agreed("file", file, path if path.lower().endswith(GRAPH_SUFFIXES) else ""),
    )
    # In a URL, '.' and '..' would lead to the main branch.
    if address.revision in (".", "..") or not address.revision.isprintable():
        raise Rejected(f"{address.revision[:200]!a} is not a branch, tag or commit.")
    return address


def _agreed(field: str, given: str, linked: str) -> str:
    if given and linked and given != linked:
        raise BadSetting(
            field,
            f"The link names the {field} {linked[:200]!a}, but {given[:200]!a} was given too. "
            "Leave one of them out.",
        )
    return given or linked
