"""Random crops of the photos that scikit-image ships, prepared for ResNet-50."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openvino as ov
from numpy.typing import NDArray
from PIL import Image

from benchmarks import CACHE
from benchmarks.peers import peer_venv

CALIBRATION = ("astronaut.png", "chelsea.png", "rocket.jpg", "motorcycle_left.png")
OTHERS = ("coffee.png", "camera.png", "coins.png", "clock_motion.png", "ihc.png", "brick.png")
_VENV = CACHE / "photos"
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def crops(names: Sequence[str], count: int) -> NDArray[np.float32]:
    peer_venv.install("scikit-image", _VENV, ["scikit-image==0.25.2"])
    (folder,) = _VENV.glob("lib/*/site-packages/skimage/data")
    photos = [Image.open(folder / name).convert("RGB") for name in names]
    random, made = np.random.default_rng(0), []
    for number in range(count):
        photo = photos[number % len(photos)]
        side = min(photo.size) * random.uniform(0.5, 1)
        left, top = (random.uniform(0, size - side) for size in photo.size)
        crop = photo.resize((224, 224), box=(left, top, left + side, top + side))
        made.append(((np.asarray(crop) / 255 - _MEAN) / _DEVIATION).transpose(2, 0, 1))
    return np.array(made, np.float32)


def labels_kept(original: Path, optimized: Path) -> str:
    """On other photos than Optimize has seen. A label is confident at over 50%."""
    images = crops(OTHERS, 300)
    compiled = (ov.Core().compile_model(xml, "CPU") for xml in (original, optimized))
    old, new = (np.array([model(each[None])[0][0] for each in images]) for model in compiled)
    confident = 1 / np.exp(old - old.max(axis=1, keepdims=True)).sum(axis=1) > 0.5
    same = old.argmax(axis=1) == new.argmax(axis=1)
    return (
        f"On other photos, it keeps {same[confident].mean():.1%} of {confident.sum()} confident "
        f"labels, and {same.mean():.1%} of all {len(same)}."
    )
