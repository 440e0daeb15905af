"""The example requests on a classifier's page."""

import base64
import struct
import zlib

from registry.contract.kinds import Example


def _red_pixel() -> str:
    """A PNG in the line itself, so that it works with no file at hand."""
    header = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(b"\0\x72\x2f\x37"), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


TEXTS = Example(
    "/v1/classify",
    {"texts": ["A lovely wine."]},
    'texts = ["A lovely, dry white wine."]',
    fields='"texts": texts',
)
IMAGES = Example(
    "/v1/classify",
    {"images": [_red_pixel()]},
    'picture = Image.new("RGB", (224, 224), "darkred")  # Or Image.open("photo.jpg")\n'
    'picture.save(file := io.BytesIO(), "PNG")',
    fields='"images": [base64.b64encode(file.getvalue()).decode()]',
    imports=("import base64", "import io", "from PIL import Image  # pip install pillow"),
)
