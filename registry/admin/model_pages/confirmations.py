"""Before a change, the admin lists what the change will break, and asks for confirmation.

The page posts back a digest of each breakage that it showed. A confirmation covers only those
breakages, so the admin asks again if anything more would break by then.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import page
from registry.errors import Breakage, Rejected, WouldBreak
from registry.services import impact

ASK_AGAIN = "This change breaks what is listed here. Send the form again to go ahead."


def apply(request: HttpRequest, action: impact.Action, name: str) -> None:
    """For a form that includes `breaks.html`. On `WouldBreak`, show the form with `listed`."""
    impact.guard(action, [name], lambda each: _accepted(request, each))


def listed(breaks: Iterable[Breakage]) -> list[tuple[str, str]]:
    return [(each.text, _digest(each.text)) for each in breaks]


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """A change made by a button, which asks for confirmation on a separate page if it must."""

    title: str
    action: impact.Action
    names: Collection[str]  # The models that it changes.
    cancel_url: str
    success_url: str = ""  # By default, `cancel_url`.
    success_message: str
    fields: Iterable[tuple[str, Any]] = ()  # Hidden fields that the page must post again.
    # Descriptions of what is deleted. A deletion always asks, and may not stop a pipeline.
    deletes: Collection[str] = ()
    # True for a breakage that is the point of the change, and so needs no confirmation.
    intended: Callable[[Breakage], bool] = lambda each: False

    @property
    def listed(self) -> str:
        """The page posts this back, so that it deletes no more than it showed."""
        return _digest("\n".join(self.deletes))

    def respond(self, request: HttpRequest) -> HttpResponse:
        outdated = request.POST.get("listed", self.listed) != self.listed
        if outdated:
            messages.warning(request, "Nothing was deleted, since this list has changed. Check it.")
        elif request.method == "POST" and (not self.deletes or request.POST.get("post")):
            with suppress(Rejected):  # The preview below finds the reason again.
                impact.guard(self.action, self.names, lambda each: self._allows(request, each))
                messages.success(request, self.success_message)
                return redirect(self.success_url or self.cancel_url)
        return page(request, "admin/registry/confirm.html", self.title, self._context())

    def _allows(self, request: HttpRequest, breakage: Breakage) -> bool:
        wanted = self.intended(breakage) or _accepted(request, breakage)
        return wanted and not self._forbids(breakage)

    def _forbids(self, breakage: Breakage) -> bool:
        """A deletion cannot be undone, so the pipelines have to be changed first."""
        return bool(self.deletes) and breakage.stops and breakage.model not in self.names

    def _context(self) -> dict[str, Any]:
        context: dict[str, Any] = {"question": self}
        try:
            breaks = impact.preview(self.action, self.names)
        except WouldBreak as error:
            return context | {"obstacles": [each.text for each in error.breaks]}
        except Rejected as error:
            return context | {"obstacles": [str(error)]}
        if obstacles := [each.text for each in breaks if self._forbids(each)]:
            return context | {"obstacles": obstacles, "for_pipelines": True}
        shown = [(each.text, "" if self.intended(each) else _digest(each.text)) for each in breaks]
        return context | {"breaks": shown}


def _accepted(request: HttpRequest, breakage: Breakage) -> bool:
    return _digest(breakage.text) in request.POST.getlist("accept")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
