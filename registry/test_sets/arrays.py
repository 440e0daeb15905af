"""An .npz: an array for each of the model's inputs, and perhaps one of labels."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from registry.contract.examples import Array, Arrays, Example
from registry.errors import Rejected
from registry.test_sets.limits import LABEL_NAMES, check_size


def read_npz(path: Path) -> Iterator[Example]:
    import numpy as np

    with zipfile.ZipFile(path) as archive:
        check_size(0, sum(member.file_size for member in archive.infolist()))
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(file[name]) for name in file.files}
    except (ValueError, MemoryError) as error:
        if "pickle" in str(error):
            raise Rejected(
                "It holds objects, whose pickle is never opened. Use astype(str)."
            ) from None
        raise Rejected(f"It cannot be read: {str(error)[:200]}") from None

    if sorted(arrays) == ["arr_0", "arr_1"]:  # As np.savez(file, x, y) names them.
        arrays["label"] = arrays.pop("arr_1")
    counts = {name[:50]: len(array) if array.ndim else 0 for name, array in arrays.items()}
    if len(set(counts.values())) != 1 or 0 in counts.values():
        raise Rejected(f"Each array needs one row for each example, but they have {counts}.")
    if odd := [name for name, array in arrays.items() if array.dtype.kind not in "biufUS"]:
        raise Rejected(f"The array {odd[0][:50]!a} holds neither numbers nor texts.")
    by_rank = (name for wanted in LABEL_NAMES for name in arrays if name.lower() == wanted)
    labels = arrays.pop(name) if len(arrays) > 1 and (name := next(by_rank, "")) else None
    if labels is not None and labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="replace")
    check_size(count := max(counts.values()), 0)
    for index in range(count):
        rows = {name: array[index : index + 1] for name, array in arrays.items()}
        stored = {name: Array(r.dtype.str, r.shape[1:], r.tobytes()) for name, r in rows.items()}
        expected = None if labels is None else labels[index].tolist()
        yield Example(f"Index {index}", Arrays(stored), expected)
