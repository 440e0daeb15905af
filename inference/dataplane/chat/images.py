"""From the URLs of a conversation's images to their pixels."""

import asyncio
import re

from inference.engine import quotas
from inference.engine.errors import BadRequest
from inference.engine.text.types import IMAGE_MARK, Json, Pixels

MAX_IMAGES = 32
_PARAM = "messages"


def refusal(model: str, messages: list[Json]) -> BadRequest:
    """For a model that takes no images."""
    first = next(n for n, each in enumerate(messages) if IMAGE_MARK.format(0) in each["content"])
    message = f"Model '{model}' takes no images; only text is supported."
    return BadRequest(message, f"messages[{first}].content")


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
