"""Passes tensors between two processes, through a file that both map into memory."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from inference.engine.datatypes import DTYPES, NAMES, Tensor, strings
from inference.engine.execution.slot import Inputs, WithState
from inference.engine.isolation.messages import Packed, Tensors

_ALIGNMENT = 64
_STRING_BYTES = 1024  # A string takes about as long to pass as this many bytes of numbers.


class SharedMemory:
    """The two processes take turns. Each `pack` overwrites what was there."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self.file = file or _anonymous_file()
        self._mapping: mmap.mmap | bytes = b""

    @property
    def size(self) -> int:
        return len(self._mapping)

    def close(self) -> None:
        self._mapping = b""  # It is unmapped once no array views it.
        self.file.close()

    def pack(self, batch: Sequence[Inputs]) -> list[Tensors]:
        self._reserve(sum(each.nbytes + _ALIGNMENT for each in tensors_of(batch)))
        end = 0

        def write(tensor: Tensor) -> Packed:
            nonlocal end
            if tensor.dtype.hasobject:
                return Packed("BYTES", tensor.shape, tensor.ravel().tolist())
            start, end = end, end + tensor.nbytes + -tensor.nbytes % _ALIGNMENT
            np.ndarray(tensor.shape, tensor.dtype, self._mapping, start)[...] = tensor
            return Packed(NAMES[tensor.dtype], tensor.shape, start)

        return [
            Tensors(
                [write(tensor) for tensor in tensors],
                {name: write(tensor) for name, tensor in tensors.state.items()}
                if isinstance(tensors, WithState)
                else None,
            )
            for tensors in batch
        ]

    def unpack(self, tensors: Tensors, *, copy: bool) -> list[Tensor]:
        """Without `copy`, the arrays are valid only until the next `pack`."""
        values = [self._read(packed, copy) for packed in tensors.values]
        if tensors.state is None:
            return values
        return WithState(values, {name: self._read(v, copy) for name, v in tensors.state.items()})

    def _read(self, packed: Packed, copy: bool) -> Tensor:
        if isinstance(packed.data, list):
            return strings(packed.data).reshape(packed.shape)
        dtype = DTYPES[packed.datatype]
        if packed.data + math.prod(packed.shape) * dtype.itemsize > len(self._mapping):
            self._mapping = mmap.mmap(self.file.fileno(), 0)  # The other process has enlarged it.
        view: Tensor = np.ndarray(packed.shape, dtype, self._mapping, packed.data)
        return view.copy() if copy else view

    def _reserve(self, size: int) -> None:
        if size > len(self._mapping):
            if size > os.fstat(self.file.fileno()).st_size:
                os.ftruncate(self.file.fileno(), size + size // 2)
            self._mapping = mmap.mmap(self.file.fileno(), 0)


def cost_to_pack(batch: Sequence[Inputs]) -> int:
    """In bytes to copy, or their equivalent."""
    return sum(
        each.size * _STRING_BYTES + sum(map(len, each.flat[:4096]))
        if each.dtype.hasobject
        else each.nbytes
        for each in tensors_of(batch)
    )


def tensors_of(batch: Sequence[Inputs]) -> Iterator[Tensor]:
    for tensors in batch:
        yield from tensors
        if isinstance(tensors, WithState):
            yield from tensors.state.values()


def _anonymous_file() -> IO[bytes]:
    """Linux's memfd is not limited by the size of /dev/shm, which is 64 MB in a container."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("vinoteca-tensors"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
