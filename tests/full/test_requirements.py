"""What an install gets today, on each supported system. uv resolves, since it ignores the local
settings of pip, which may cap a version and so hide the one that users get."""

import os
import re
import shlex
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
SYSTEMS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_35", "aarch64-apple-darwin")

on_each_python = pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])


def versions(text):
    return {name: Version(number) for name, number in re.findall(r"^(\S+)==(\S+)", text, re.M)}


PINNED = versions((ROOT / "requirements/convert.txt").read_text("utf-8"))


def resolve(requirements, python, system):
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-config"]
    command += ["--python-version", python, "--python-platform", system]
    command += ["--only-binary", ":all:", "--no-binary", "vinoteca"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    return versions(call(*command, input=requirements, cwd=ROOT, env=variables))


def readmes_requirement():
    line = code_block("README.md", "[convert]").splitlines()[0]
    program, verb, *arguments = shlex.split(line)
    assert (program, verb) == (".venv/bin/pip", "install")
    return arguments[-1]


@on_each_python
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_readmes_line_installs_the_versions_that_are_tested(python, system):
    got = resolve(readmes_requirement(), python, system)
    assert {name: got[name] for name in CONVERTERS} == {name: PINNED[name] for name in CONVERTERS}
    for name in INTERNALS_USED:
        assert got[name].release[:2] == PINNED[name].release[:2], name


@on_each_python
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_pinned_lists_of_make_and_the_image_fit_together(python, system):
    lists = [f"-r requirements/{name}.txt" for name in ("serve", "cloud", "convert")]
    got = resolve("\n".join([".[convert,azure,gcs,s3]", *lists]), python, system)
    # PyTorch's CUDA build names these itself.
    unpinned = got.keys() - PINNED.keys() - {"triton"}
    cloud = versions((ROOT / "requirements/cloud.txt").read_text("utf-8"))
    assert {name for name in unpinned if not name.startswith(("cuda-", "nvidia-"))} <= cloud.keys()


def test_the_tests_run_on_the_pinned_versions():
    for name in (*CONVERTERS, *INTERNALS_USED):
        assert Version(version(name)).public == PINNED[name].public, name
