"""This machine's devices. Run as a module, it prints them, for a parent that has no OpenVINO."""

from functools import cache

from inference.engine.errors import LoadError
from inference.engine.runtime import core
from inference.process.children import claim_output
from registry.contract import devices


@cache
def present_devices() -> dict[str, str]:
    """Each device, and its maker's name for it."""
    names = core().available_devices
    return {name: str(core().get_property(name, "FULL_DEVICE_NAME")).strip() for name in names}


def placements(target: str) -> list[str]:
    """The ways to run the target here, best first."""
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
    claim_output()(present_devices())
