"""Decides what a pull will fetch, and downloads as little as possible to do so.

A user is waiting for the answer, so a failed request to the hub is not retried.
"""

from registry.contract.specs import PendingImport
from registry.errors import Rejected
from registry.importers import checkpoints, gguf_files, gguf_support, hub_client, hub_files
from registry.importers.hub_client import HubError
from registry.importers.hub_links import Address


def find(address: Address, weight_format: str) -> tuple[str, PendingImport, str]:
    """Returns the commit that the revision points to, what to fetch from it, and its licence."""
    commit, paths, license_name = hub_client.listing(address.repository, address.revision)

    def content(path: str) -> bytes:
        with hub_client.preview(address.repository, commit, path) as file:
            return file.read()

    def header(path: str) -> gguf_files.Header:
        if path not in paths:
            raise Rejected(f"The repository lacks '{path}', a part of the model.")
        with hub_client.preview(address.repository, commit, path) as file:
            return gguf_files.read(file, path)

    def refusal(gguf: str) -> hub_files.Refusal | None:
        try:
            gguf_support.require_supported(gguf, map(header, gguf_files.part_names(gguf)))
        except HubError:
            raise
        except Rejected as error:
            return hub_files.Refusal(str(error), isinstance(error, gguf_support.UnsupportedModel))
        return None

    config, modules = {}, ""
    if "config.json" in paths:
        config = checkpoints.parse_config("config.json", content("config.json"))
    if "modules.json" in paths:
        modules = content("modules.json").decode(errors="replace")
    task = checkpoints.task_of(config, modules)
    generates = task in (
        checkpoints.GENERATION_TASK,
        checkpoints.WHISPER_TASK,
        checkpoints.VISION_CHAT_TASK,
    )
    if (
        not (address.file or task)
        and config.get("is_encoder_decoder")
        and not checkpoints.architecture(config).endswith("EncoderModel")
        and not any("openvino_vocoder" in p for p in paths)
    ):
        checkpoints.require_task(config, modules)  # Its exports could not be served either.
    chosen = hub_files.select(
        paths,
        file=address.file,
        generates=generates,
        weight_format=weight_format,
        gguf_refusal=refusal,
    )
    if chosen.convert:
        checkpoints.require_task(config, modules)
    return commit, PendingImport(**chosen._asdict(), weight_format=weight_format), license_name
