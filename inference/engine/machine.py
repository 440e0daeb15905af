"""This machine's devices. Run as a `Child`, it sends them to a parent that has no OpenVINO."""

from functools import cache

from inference.engine.errors import LoadError
from inference.engine.runtime import core
from inference.process.parent import serve_parent
from registry.contract import devices


@cache
def present_devices() -> dict[str, str]:
    """Maps each device, such as GPU.0, to its product name."""
    names = core().available_devices
    return {name: str(core().get_property(name, "FULL_DEVICE_NAME")).strip() for name in names}


def placements(target: str) -> list[str]:
    """The devices of this machine that can run the `target_device` setting, best first."""
    if target == "CPU":
        return [target]  # Listing the devices would load every driver.
    present = present_devices()
    if found := devices.placements(target, present):
        return found
    raise LoadError(
        f"There is no {devices.lacking(target, present)} here. The devices are: "
        f"{', '.join(present)}."
    )


if __name__ == "__main__":
    serve_parent(lambda channel: channel.send(present_devices()))
