"""What an install gets today, on each supported system. uv resolves, since it ignores the local
settings of pip, which may cap a version and so hide the one that users get."""

import os
import re
import sys
from importlib.metadata import version

import pytest
from packaging.version import Version

from tests.checkouts import ROOT, call, code_block

pytestmark = pytest.mark.full

CONVERTERS = ("nncf", "optimum", "optimum-intel", "torch", "torchvision", "transformers")
INTERNALS_USED = (
    *("celery", "channels", "daphne", "django", "django-unfold", "h11", "httptools", "kombu"),
    *("openvino", "openvino-genai", "uvicorn"),
)
on_supported_systems = pytest.mark.parametrize(
    ("python", "system"),
    [
        *((python, "x86_64-manylinux_2_28") for python in ("3.11", "3.12", "3.13", "3.14")),
        ("3.12", "aarch64-manylinux_2_35"),
        ("3.14", "aarch64-apple-darwin"),
    ],
)


def versions(text):
    return {name: Version(number) for name, number in re.findall(r"^(\S+)==(\S+)", text, re.M)}


PINNED = versions((ROOT / "requirements/convert.txt").read_text("utf-8"))


def resolve(arguments, python, system):
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", *arguments]
    command += ["--python-version", python, "--python-platform", system]
    command += ["--only-binary", ":all:", "--quiet", "--no-config", "--no-python-downloads"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"}
    return versions(call(*command, cwd=ROOT, env=variables))


def readmes_extras():
    """As flags, since uv would build the package anew for each resolution of `.[convert]`."""
    line = code_block("README.md", "[convert]").splitlines()[0]
    extras = re.fullmatch(r"\.venv/bin/pip install -e '\.\[(.+)\]'", line)[1]
    return [f"--extra={extra}" for extra in extras.split(",")]


@on_supported_systems
def test_the_readmes_line_installs_the_versions_that_are_tested(python, system):
    got = resolve(readmes_extras(), python, system)
    assert {name: got[name] for name in CONVERTERS} == {name: PINNED[name] for name in CONVERTERS}
    for name in INTERNALS_USED:
        assert got[name].release[:2] == PINNED[name].release[:2], name


@on_supported_systems
def test_the_pinned_lists_of_make_and_the_image_fit_together(python, system):
    lists = [f"requirements/{name}.txt" for name in ("serve", "cloud", "tracing", "convert")]
    got = resolve(["--all-extras", *lists], python, system)
    # PyTorch's CUDA build names these itself.
    unpinned = got.keys() - PINNED.keys() - {"triton"}
    listed = versions("".join((ROOT / each).read_text("utf-8") for each in lists))
    assert {name for name in unpinned if not name.startswith(("cuda-", "nvidia-"))} <= listed.keys()


def test_the_tests_run_on_the_pinned_versions():
    for name in (*CONVERTERS, *INTERNALS_USED):
        assert Version(version(name)).public == PINNED[name].public, name
