"""A loaded image encoder. It still answers tensor requests, through the same queue."""

import msgspec

from inference.engine.check import Candidate
from inference.engine.datatypes import Tensor
from inference.engine.errors import LoadError
from inference.engine.execution.servable import Servable
from inference.engine.interfaces import EmbedsImages
from inference.engine.kind import NO_HOST, Host
from inference.engine.media import pictures
from inference.engine.media.image_batches import ImageBatches
from inference.engine.media.processors import FILE
from inference.engine.media.recipes import read_recipe, takes_images
from inference.engine.side_files import SideFiles
from inference.engine.task_check import check_task
from inference.engine.tasks import Images
from registry.contract.classifier_metadata import ImageRecipe
from registry.contract.specs import ModelInfo, Signature, Spec

_OUTPUTS = ("last_hidden_state", "pooler_output", "image_embeds")


class _Metadata(msgspec.Struct):
    recipe: ImageRecipe


class Extractor(Servable, EmbedsImages):
    def __init__(self, spec: Spec, host: Host = NO_HOST) -> None:
        names = [name for name in _OUTPUTS if spec.info.signature.output(name)]
        recipe = msgspec.convert(spec.info.metadata, _Metadata).recipe
        self._images = ImageBatches(spec, (names[0], names[-1]), recipe)
        self._has_pooler = names[-1] != _OUTPUTS[0]
        super().__init__(spec, host)

    async def embed_images(self, images: Images, *, pool: bool) -> list[Tensor]:
        results = [each.outputs for each in await self._images.run(self, images)]
        if not pool:
            return [hidden for hidden, _ in results]
        if self._has_pooler:
            return [pooled.ravel() for _, pooled in results]
        # A transformer's first token stands for the image. A convolutional network has none.
        return [h[0] if h.ndim == 2 else h.reshape(len(h), -1).mean(axis=1) for h, _ in results]


def gives_features(signature: Signature) -> bool:
    return (
        takes_images(signature)
        and any(map(signature.output, _OUTPUTS))
        and not signature.output("logits")
    )


def check_extractor(task: str, candidate: Candidate) -> ModelInfo:
    files = SideFiles(candidate.source)

    def read_metadata(info: ModelInfo) -> tuple[_Metadata, str]:
        if not files.find(FILE):
            raise LoadError(f"Upload it with '{FILE}', which says how to prepare an image.")
        recipe, warning = read_recipe(files, info, candidate.source.settings)
        return _Metadata(recipe), warning

    return check_task(
        task,
        candidate,
        read_metadata,
        Extractor,
        lambda model: model.embed_images([pictures.blank()], pool=True),
    )
