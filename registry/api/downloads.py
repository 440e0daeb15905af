"""Downloads of a version's files and of a test set. None is held in memory."""

from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from pathlib import PurePosixPath
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request

from registry.api.collections import CHANGE
from registry.api.versions import find_version
from registry.contract import scopes
from registry.errors import Rejected
from registry.models import TestSet, Version
from registry.storage import streams
from registry.storage.streams import Chunks
from registry.test_sets import portable

_BINARY = "application/octet-stream"
_FILE = {(200, _BINARY): OpenApiTypes.BINARY}


class _Download(generics.GenericAPIView):
    queryset: Any = Version.objects.none()
    needs = {"GET": CHANGE}

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The renderers are only for refusals, so any Accept header will do."""
        return super().perform_content_negotiation(request, force=True)

    def send(self, chunks: Chunks, filename: str, size: int | None = None) -> StreamingHttpResponse:
        first = next(chunks, b"")  # A missing file is refused while the status can still say so.
        body: Any = _joined(first, chunks)
        if self.request.method == "HEAD":
            chunks.close()
        if isinstance(self.request._request, ASGIRequest):
            body = _off_the_loop(body)  # Django would read a plain iterator whole, and then send.
        response = StreamingHttpResponse(body, content_type=_BINARY)
        response["Content-Disposition"] = content_disposition_header(True, filename) or ""
        response["Cache-Control"] = "private, no-store"
        if size is not None:
            response["Content-Length"] = size
        return response


def _joined(first: bytes, rest: Chunks) -> Chunks:
    with closing(rest):
        yield first
        yield from rest


async def _off_the_loop(chunks: Chunks) -> AsyncIterator[bytes]:
    """Reads on the request's own thread, where its database connection is."""

    def read(source: Iterator[bytes]) -> bytes | None:
        return next(source, None)

    while (chunk := await sync_to_async(read)(chunks)) is not None:
        yield chunk


def _with_files(name: str, number: int) -> Version:
    version = find_version(name, number)
    if version.stored_blueprint:
        raise Rejected(f"'{name}' is a pipeline. Its versions have a definition, and no files.")
    if not version.has_files:
        raise Rejected(f"{version} has no files now. Its state is {version.state}.")
    return version


class VersionArchive(_Download):
    @extend_schema(tags=["versions"], operation_id="models_versions_archive", responses=_FILE)
    def get(self, request: Request, name: str, number: int) -> StreamingHttpResponse:
        """All of the version's files as a tar, which an upload takes back."""
        version, folder = _with_files(name, number), f"{name.replace('/', '-')}-{number}"
        size = streams.tar_size(version, folder)
        return self.send(streams.tar_chunks(version, folder), f"{folder}.tar", size)


class VersionFile(_Download):
    @extend_schema(tags=["versions"], responses=_FILE)
    def get(self, request: Request, name: str, number: int, file: str) -> StreamingHttpResponse:
        """One file, by its path in the version's `files`."""
        version = _with_files(name, number)
        if file not in version.files:
            raise Http404(f"{version} has no file '{file[:200]}'. Its field 'files' lists them.")
        chunks = streams.file_chunks(version, file)
        return self.send(chunks, PurePosixPath(file).name, version.files[file])


class TestSetFile(_Download):
    queryset = TestSet.objects.all()
    model_path = "model__name"
    needs = {"GET": (scopes.CAN_MANAGE, "registry.view_bodies")}

    @extend_schema(tags=["quality"], responses=_FILE)
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        """The examples as one text file, which an upload takes back if it ends in `.examples`."""
        test_set = self.get_object()
        lines = (portable.line(content) for content in test_set.contents())
        return self.send(lines, f"{test_set.name}{portable.SUFFIX}")
