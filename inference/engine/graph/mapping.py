"""mapping_config.json, which gives a model's tensors the names that clients use."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from inference.engine.errors import LoadError
from inference.engine.graph.signatures import PUBLIC_NAME, Corrections, port_names
from inference.engine.runtime import ov
from inference.engine.side_files import SideFiles
from registry.contract.specs import Source

FILE = "mapping_config.json"


class Port(NamedTuple):
    name: str  # What clients call it.
    own_names: frozenset[str]


class NameMapping(msgspec.Struct, frozen=True):
    """From the model's own names to public names. As in OpenVINO Model Server, a name that the
    model lacks is ignored."""

    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}

    def ports(self, model: ov.Model) -> tuple[list[Port], list[Port]]:
        inputs = _ports(model.inputs, "in", self.inputs, Corrections.of(model))
        return inputs, _ports(model.outputs, "out", self.outputs, Corrections())

    def apply(self, model: ov.Model) -> None:
        """The names go on the nodes, since an input and an output may be one tensor."""
        if self.inputs or self.outputs:
            inputs, outputs = self.ports(model)
            for port, named in zip(model.inputs + model.outputs, inputs + outputs, strict=True):
                port.get_node().get_rt_info()[PUBLIC_NAME] = named.name


def read_mapping(source: Source) -> NameMapping:
    files = SideFiles(source)
    if not (name := files.spelling(FILE)):
        return NameMapping()
    try:
        return msgspec.convert(files.json(name), NameMapping)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise LoadError(
            f"'{name}' is not valid: {error}. Write "
            '{"inputs": {"tensor": "new name"}, "outputs": {"tensor": "new name"}}.'
        ) from None


def find_port(ports: list[Port], name: str) -> int | None:
    """Finds a port by its public name or its own. If a mapping swaps two, public names win."""
    places = [index for index, port in enumerate(ports) if port.name == name]
    places += [index for index, port in enumerate(ports) if name in port.own_names]
    return places[0] if places else None


def _ports(
    outputs: Sequence[ov.Output], prefix: str, mapping: dict[str, str], corrections: Corrections
) -> list[Port]:
    ports: list[Port] = []
    usual = port_names(outputs, prefix)
    for name, output in zip(usual, outputs, strict=True):
        own = [name, *sorted(corrections.names(output).difference(usual))]
        public = next((mapping[each] for each in own if mapping.get(each)), name)
        if any(port.name == public for port in ports):
            raise LoadError(f"'{FILE}' leaves two {prefix}puts named '{public}'. Rename one.")
        ports.append(Port(public, frozenset(own)))
    return ports
