"""Recognises PyTorch's checkpoints, which people often take for servable models."""

from pathlib import Path

_SUFFIXES = (".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors", ".pkl")


def is_checkpoint(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith(_SUFFIXES) or name.startswith("pytorch_model"):
        return True
    # Under any name, torch.save writes a zip that begins with this member.
    with path.open("rb") as file:
        start = file.read(512)
    return start.startswith(b"PK\3\4") and b"/data.pkl" in start
