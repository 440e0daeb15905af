"""The types that a `Server` returns."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.engine.datatypes import DTYPES
from registry.contract.specs import Spec, TensorSpec


@dataclass(frozen=True, kw_only=True)
class ServerMetadata:
    name: str
    version: str
    openvino_version: str


@dataclass(frozen=True, kw_only=True)
class ModelState:
    version: int
    state: str  # AVAILABLE, LOADING, UNLOADING or END. A failed version stays LOADING.
    error: str


@dataclass(frozen=True, kw_only=True)
class TensorMetadata:
    """The three shapes are None where even the rank is unknown."""

    name: str
    datatype: str  # KServe's name, such as FP32.
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None  # -1 where the size may vary.
    min_shape: tuple[int, ...] | None
    max_shape: tuple[int, ...] | None  # -1 where there is no limit.


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    name: str
    version: int
    versions: tuple[int, ...]  # Every version that is being served.
    kind: str
    inputs: tuple[TensorMetadata, ...]
    outputs: tuple[TensorMetadata, ...]
    rt_info: dict[str, Any]


class Result(dict[str, Any]):
    """Each output by name: a NumPy array, or the buffer that the caller gave for it."""

    __slots__ = ("model_name", "model_version")

    model_name: str
    model_version: int


def describe(spec: Spec, versions: list[int]) -> ModelMetadata:
    signature = spec.info.signature
    return ModelMetadata(
        name=spec.name,
        version=spec.version,
        versions=tuple(versions),
        kind=spec.info.kind,
        inputs=tuple(map(_tensor, signature.inputs)),
        outputs=tuple(map(_tensor, signature.outputs)),
        rt_info={"model_info": copy.deepcopy(signature.model_info)} if signature.model_info else {},
    )


def _tensor(spec: TensorSpec) -> TensorMetadata:
    sizes, ranked = spec.shape or (), spec.shape is not None
    return TensorMetadata(
        name=spec.name,
        datatype=spec.datatype,
        dtype=DTYPES[spec.datatype],
        shape=tuple(size.low if size.fixed else -1 for size in sizes) if ranked else None,
        min_shape=tuple(size.low for size in sizes) if ranked else None,
        max_shape=tuple(size.high for size in sizes) if ranked else None,
    )
