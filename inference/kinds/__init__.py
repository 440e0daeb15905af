"""The table of kinds. Each folder holds what is particular to one kind, and exports `KIND`."""

from importlib import import_module

from registry.contract.kinds import register

# Particular kinds come before general ones, since the first that recognizes a version gets it.
FOLDERS = (
    "pipeline",
    "speech",
    "transcription",
    "image_generation",
    "generation",
    "stateful",
    "encoder",
    "piper",
    "entities",
    "question_answering",
    "detection",
    "image_features",
    "classifier",
    "tensor",
)

for _folder in FOLDERS:
    register(import_module(f"{__name__}.{_folder}").KIND)
