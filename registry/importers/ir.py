"""Reads just enough of an OpenVINO IR graph to tell whether its upload is whole."""

import re
from pathlib import Path
from xml.etree import ElementTree

from registry.errors import Rejected


def is_ir(path: Path) -> bool:
    """Tells a graph from the other XML files that travel with models, such as annotations."""
    with path.open("rb") as file:
        return re.search(rb"<net[\s>]", file.read(4096)) is not None


def weights_size(path: Path) -> int:
    """The bytes that the graph's constants take in the .bin file."""
    size = 0
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "data" and {"offset", "size"} <= element.attrib.keys():
                size = max(size, int(element.attrib["offset"]) + int(element.attrib["size"]))
            element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Rejected(
            f"'{path.name}' is cut off or damaged ({error}). Copy or export it again, then "
            "upload it with its .bin file."
        ) from None
    return size
