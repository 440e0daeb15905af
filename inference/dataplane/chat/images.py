"""From the URLs of a conversation's images to their pixels."""

import asyncio
import re

from inference.engine import quotas
from inference.engine.errors import BadRequest
from inference.engine.text.types import Pixels

MAX_IMAGES = 32
_PARAM = "messages"


async def load_images(urls: list[str]) -> list[Pixels]:
    from inference.engine.media import fetching, pictures  # They load httpx and Pillow.

    if len(urls) > MAX_IMAGES:
        raise BadRequest(f"The chat has {len(urls)} images, and the limit is {MAX_IMAGES}.", _PARAM)
    files = [
        await fetching.fetch(url, _PARAM) if re.match(r"\s*\w{1,20}://", url) else url
        for url in urls
    ]
    loop, images = asyncio.get_running_loop(), []
    try:
        for picture in await loop.run_in_executor(pictures.THREADS, pictures.admit, files):
            rgb = await loop.run_in_executor(picture.threads, pictures.for_chat, picture)
            quotas.count(2 * rgb.nbytes)  # A copy waits on its way to the model's process.
            images.append(Pixels(rgb.shape[1], rgb.shape[0], rgb.tobytes()))
    except BadRequest as error:
        raise BadRequest(str(error), _PARAM) from None
    return images
