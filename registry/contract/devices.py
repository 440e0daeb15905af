"""What a model's `target_device` means on a machine with given devices."""

import re
from collections.abc import Collection, Mapping

_DEVICE = r"(?:CPU|[GN]PU(?:\.\d{1,2})?)"


def check_target(target: str) -> None:
    if not re.fullmatch(rf"{_DEVICE}|AUTO|(?:AUTO|HETERO):{_DEVICE}(?:,{_DEVICE})*", target):
        raise ValueError(
            f"'{target}' is not a device. Write CPU, GPU, GPU.1, NPU, AUTO:GPU,CPU or "
            "HETERO:GPU,CPU."
        )


def device_type(device: str) -> str:
    return device.partition(".")[0]


def members(target: str) -> list[str]:
    """The devices that a target names."""
    return target.rpartition(":")[2].split(",")


def types(target: str) -> set[str]:
    return set(map(device_type, members(target)))


def placements(target: str, present: Collection[str]) -> list[str]:
    """The ways to run the target on these devices, best first. Only AUTO has more than one."""
    if target == "AUTO":
        # As in OpenVINO: never the NPU, and discrete GPUs first. An integrated one is GPU.0.
        wanted = [*sorted((d for d in present if device_type(d) == "GPU"), reverse=True), "CPU"]
    else:
        wanted = members(target) if target.startswith("AUTO:") else [target]
    return [each for each in wanted if not _lacking(each, present)]


def lacking(target: str, present: Collection[str]) -> str:
    """Names the devices that the target needs and that are not present, for a message."""
    joint = " or " if target.startswith("AUTO") else " and "
    return joint.join(_lacking(target, present) or members(target))


def _lacking(target: str, present: Collection[str]) -> list[str]:
    # OpenVINO lists a single GPU as GPU, and several as GPU.0 and so on. Accept both spellings.
    known = {name for device in present for name in (device, f"{device}.0", device_type(device))}
    return [device for device in members(target) if device not in known]


def unused_gpus(target: str, present: Mapping[str, str]) -> str:
    """A note for a model on the default device, since OpenVINO Model Server would take a GPU.

    `present` maps each device to its product name.
    """
    gpus = [f"{each} ({name})" for each, name in present.items() if device_type(each) == "GPU"]
    if target != "CPU" or not gpus:
        return ""
    return (
        f"The server has {' and '.join(sorted(gpus))}, but the default device is the CPU. To run "
        "a model on a GPU, set its target_device to GPU or AUTO."
    )
