"""The labels that a Triton repository's config.pbtxt gives a model's outputs."""

from msgspec.structs import replace

from inference.engine.graph.mapping import read_mapping
from inference.engine.side_files import SideFiles
from registry.contract.specs import ModelInfo, Source
from registry.ovms.triton_config import FILE, TritonConfig, read_config, read_file


def with_labels(info: ModelInfo, source: Source) -> ModelInfo:
    """An upload has config.pbtxt among its files. In a Triton repository the file is above the
    version's folder, so the config file's scan has already put its labels in `source`."""
    config = TritonConfig(source.labels) if source.labels else _uploaded(source)
    if not (config.labels or config.warnings):
        return info
    renamed, labels, warnings = (
        read_mapping(source).outputs,
        dict(info.output_labels),
        list(config.warnings),
    )
    for name, given in config.labels.items():
        if output := info.signature.output(renamed.get(name) or name):
            labels[output.name] = given
        else:
            warnings.append(f"{FILE} has labels for {name[:100]!r}, but there is no such output.")
    warning = " ".join([info.warning, *warnings]).strip()
    return replace(info, output_labels=labels, warning=warning)


def _uploaded(source: Source) -> TritonConfig:
    files = SideFiles(source)

    def read(name: str) -> bytes | None:
        return read_file(files.find(name) or files.find(files.spelling(name.lower())))

    return read_config(read)
