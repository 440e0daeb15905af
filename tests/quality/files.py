"""Test sets, as users have them."""

import base64
import json
import zipfile

from tests import classifiers


def lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def photos(path, *colours, wrapper="set/"):
    """A zip with a photo of each colour, in a folder of that name."""
    with zipfile.ZipFile(path, "w") as archive:
        for number, colour in enumerate(colours):
            content = base64.b64decode(classifiers.plain(colour, (40 + number, 30)))
            archive.writestr(f"{wrapper}{colour}/{number}.png", content)
    return path


def send(server, model, path, name="golden"):
    files = {"files": (path.name, path.read_bytes())}
    return server.api.post("test-sets/", data={"model": model, "name": name}, files=files)
