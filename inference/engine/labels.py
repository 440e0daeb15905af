"""Reads a classifier's labels, in the order of its output."""

from typing import Any

from inference.engine.errors import LoadError
from inference.engine.side_files import SideFiles
from registry.contract.serving import check_storable
from registry.contract.specs import Source

_HEADS = ("ForSequenceClassification", "ForImageClassification", "ForTokenClassification")


def label_file(files: SideFiles) -> str:
    """The name of the file that was given to overrule config.json, if there is one."""
    return files.spelling("labels.txt") or files.spelling("labels.json")


def states_labels(source: Source) -> bool:
    try:
        return bool(read_labels(SideFiles(source))[0])
    except LoadError:
        return True  # The check's warning will say what is wrong with them.


def read_labels(files: SideFiles) -> tuple[tuple[str, ...], str]:
    """Returns the labels, which most models lack, and the name of the file that has them."""
    name = label_file(files)
    if name.lower() == "labels.txt":
        found = [label for line in files.text(name).split("\n") if (label := line.strip())]
    elif name:
        found = files.json(name, object)
    else:
        name, config = "config.json", files.json("config.json")
        found = config.get("id2label")
        if not found and any(head in str(config.get("architectures")) for head in _HEADS):
            found = ["LABEL_0", "LABEL_1"]  # transformers does not save its own default.
        if not found:
            return (), name
    return in_order(found, name), name


def in_order(found: Any, name: str) -> tuple[str, ...]:
    if isinstance(found, dict):
        found = [found.get(str(number)) for number in range(len(found))]
    if not (found and isinstance(found, list) and all(type(x) in (str, int) for x in found)):
        raise LoadError(
            f"'{name}' does not list labels. A text file has one on each line, and JSON has "
            '["cat", "dog"] or {"0": "cat", "1": "dog"}, counted from 0 with no gaps.'
        )
    labels = tuple(map(str, found))
    try:
        check_storable(labels)
    except ValueError:
        raise LoadError(f"'{name}' has a label that is not text. Save it as UTF-8.") from None
    return labels
