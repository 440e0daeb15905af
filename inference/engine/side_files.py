"""The files beside a version's main graph: its tokenizer, labels and other graphs."""

import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from tokenizers import Tokenizer

from inference.engine.errors import LoadError
from registry.contract.specs import Source

ONNX_METADATA = "onnx_metadata.json"  # What the original of an optimized version said of itself.


class SideFiles:
    """Looks beside the model file, then above it: hubs keep graphs in onnx/ or openvino/."""

    def __init__(self, source: Source) -> None:
        path = Path(source.path)
        home = path if path.is_dir() else path.parent  # A SavedModel is a folder.
        root = Path(source.root or home)
        self._folders = [place for place in (home, *home.parents) if place.is_relative_to(root)]

    def find(self, name: str) -> Path | None:
        """`name` may come from an uploaded file, so it is not allowed to lead elsewhere."""
        if Path(name).is_absolute() or ".." in Path(name).parts:
            return None
        return next((path for place in self._folders if (path := place / name).is_file()), None)

    def spelling(self, name: str) -> str:
        """Finds the lower-case `name` in any case, and returns its real name. Empty if absent."""
        paths = (path for place in self._folders for path in sorted(place.iterdir()))
        return next((p.name for p in paths if p.name.lower() == name and p.is_file()), "")

    def text(self, name: str) -> str:
        path = self.find(name)
        try:
            return path.read_text("utf-8-sig") if path else ""
        except UnicodeError:
            raise LoadError(f"'{name}' is not UTF-8 text. Save it as such.") from None

    def json(self, name: str, expected: type = dict) -> Any:
        """An absent file counts as an empty one."""
        try:
            content = json.loads(self.text(name)) if self.find(name) else expected()
        except (ValueError, RecursionError) as error:
            raise LoadError(f"'{name}' is not valid JSON: {error}.") from None
        if not isinstance(content, expected):
            raise LoadError(f"'{name}' does not hold what a file of that name should.")
        return content

    def tokenizer(self) -> Tokenizer:
        if not self.find("tokenizer.json"):
            raise LoadError("'tokenizer.json' is missing. Upload it together with the model.")
        try:
            tokenizer = Tokenizer.from_str(self.text("tokenizer.json"))
        except Exception as error:  # The library raises nothing more exact.
            raise LoadError(f"'tokenizer.json' is cut off or damaged: {error}") from None
        # The file stores the truncation and padding that were on when it was saved.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer


def sibling_graphs(source: Source, depth: int = 0) -> dict[str, Path]:
    """The main graph and the other files of its format, named as in `Kind.graphs`. The graphs lie
    `depth` folders below the model's folder."""
    entry = Path(source.path)
    folder = entry.parents[depth]
    paths = (path for path in folder.glob("*/" * depth + "*") if path.is_file())
    graphs = (path for path in paths if path.suffix.lower() == entry.suffix.lower())
    return {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in graphs}


def graph_source(source: Source, name: str) -> Source:
    """The source of one of the graphs that a kind names."""
    if not (path := sibling_graphs(source).get(name)):
        missing = name + Path(source.path).suffix
        raise LoadError(f"'{missing}' is missing. Upload all of the model's graphs together.")
    return replace(source, path=str(path))
