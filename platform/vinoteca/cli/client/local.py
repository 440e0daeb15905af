"""Carries requests to the API's views in this process, on this machine's data folder.

Whoever can open the folder has its database, so the views are called as a superuser. That user is
an attribute of the request object, which no header or body of a network request can set.
"""

import io
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from urllib.parse import unquote

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.core.handlers.wsgi import WSGIRequest
from django.http import QueryDict
from django.urls import resolve
from django.utils.datastructures import MultiValueDict

from registry.contract.sizes import format_size
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import Job, Replica, Worker
from registry.storage import store
from vinoteca.cli import output
from vinoteca.cli.client.api import Client
from vinoteca.cli.client.local_jobs import LocalJobs, worker_name
from vinoteca.cli.client.messages import Reply, Request
from vinoteca.cli.interface import BY
from vinoteca.cli.opening import plain_errors


class LocalClient(Client):
    def close(self) -> None:
        pass

    def is_served(self) -> bool:
        return Replica.objects.live().exists()

    def has_worker(self) -> bool:
        return Worker.objects.live().exists()

    def has_hidden_jobs(self, name: str) -> bool:
        return Job.objects.unfinished().filter(version__model__name=name).exists()

    def running_jobs(self, name: str, *, pull: bool = False) -> AbstractContextManager[object]:
        return closing(LocalJobs(name, pull=pull))

    @contextmanager
    def send(self, request: Request) -> Iterator[Reply]:
        with ExitStack() as stack:
            call = _django_request(request)
            if request.files is not None:
                _attach_form(call, request, stack.enter_context(store.staging()))
            view = resolve(f"/{unquote(request.route)}", "registry.api.urls")
            with plain_errors():
                response = view.func(call, *view.args, **view.kwargs)
                if hasattr(response, "render"):
                    response.render()
            stack.callback(response.close)
            size = int(response.get("Content-Length", 0)) or None
            yield Reply("The registry", response.status_code, iter(response), size)


def _django_request(request: Request) -> WSGIRequest:
    is_form = request.files is not None
    body = request.json
    call = WSGIRequest(
        {
            "REQUEST_METHOD": request.method,
            "PATH_INFO": f"/api/{request.route}",
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": "multipart/form-data" if is_form else "application/json",
            "CONTENT_LENGTH": len(body),
            "SERVER_NAME": "localhost",
            "SERVER_PORT": "80",
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
        }
    )
    user = User(username=BY, is_staff=True, is_superuser=True)  # It is never saved.
    auth = SimpleNamespace(worker=worker_name())  # A pull is claimed for this process.
    # What the framework's `force_authenticate` sets. Importing it would load Django's test tools.
    vars(call).update(_force_auth_user=user, _force_auth_token=auth)
    return call


def _attach_form(call: WSGIRequest, request: Request, scratch: Path) -> None:
    """Presents the form as one that Django has parsed, so that no file is encoded and decoded.

    A view moves its files into the store, so each is copied once, to the store's own disk.
    """
    files = request.files or ()
    total, copied, parts = sum(file.path.stat().st_size for file in files), 0, []
    if total > settings.MAX_UPLOAD_BYTES:
        raise Rejected(
            f"The upload's files come to more than {settings.MAX_UPLOAD_BYTES:,} bytes. Send only "
            "the model, or set a higher VINOTECA_MAX_UPLOAD_BYTES."
        )
    with output.Steps() as steps:
        for number, file in enumerate(files):
            done = copied / total if copied else None
            steps.show(f"Copying {format_size(total)}", done, log=False)
            parts.append(_Part(file, scratch / str(number), named="paths" not in request.form))
            copied += parts[-1].size or 0
    form = QueryDict(mutable=True)
    for name, values in request.form.items():
        form.setlist(name, values)
    call.read()  # Once the stream has been read, the framework takes the parsed form.
    call.POST, call._files = form, MultiValueDict({"files": parts})  # type: ignore


class _Part(UploadedFile):
    def __init__(self, file: Incoming, copy: Path, *, named: bool) -> None:
        (shutil.move if file.disposable else shutil.copyfile)(file.path, copy)
        name = PurePosixPath(file.name).name if named else "file"
        super().__init__(name=name, size=copy.stat().st_size)
        self._copy = copy

    def temporary_file_path(self) -> str:
        return str(self._copy)
