"""Checks a config file's versions in this process, and remembers the outcomes."""

import itertools
import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from inference.engine.check import check_model_files
from inference.engine.errors import ServingError
from inference.engine.lifecycle.reconcile import Key
from inference.engine.runtime import explain
from registry.contract.serving import Settings
from registry.contract.specs import ModelInfo, Source, Spec
from registry.errors import Rejected
from registry.ovms import remote
from registry.ovms.repository import Listing, folder_id

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    tried: tuple[Listing, Settings] | None  # None makes the version due for another check.
    spec: Spec | None
    error: str


class Checks:
    def __init__(self, scratch: Path, cache_dir: Path | None, extension: str, limit: int) -> None:
        self._scratch, self._cache_dir = scratch, cache_dir
        self._extension, self._limit = extension, limit
        self._numbers = itertools.count(1)
        self.outcomes: dict[Key, Outcome] = {}

    def current(
        self, name: str, folders: Mapping[int, Listing], settings: Settings
    ) -> dict[int, Outcome]:
        """The outcomes that still hold, because the files and the settings are the same."""
        return {
            number: outcome
            for number, listing in folders.items()
            if (outcome := self.outcomes.get((name, number)))
            and outcome.tried == (listing, settings)
        }

    def check(self, key: Key, listing: Listing, settings: Settings) -> None:
        before = self.outcomes.get(key)
        try:
            source = self._source(key, listing, settings)
            info = check_model_files(replace(source, keep_cache=not before), lambda step: None)
            outcome = Outcome((listing, settings), self.spec(key, source, info), "")
        except Exception as error:
            foreseen = isinstance(error, ServingError | Rejected | OSError)
            reason = str(error) if foreseen else explain(error)
            if not before or before.error != reason:
                logger.warning(
                    "%s version %d failed its check: %s", *key, reason, exc_info=not foreseen
                )
            outcome = Outcome((listing, settings), None, reason)
        self.outcomes[key] = outcome

    def spec(self, key: Key, source: Source, info: ModelInfo) -> Spec:
        number = next(self._numbers)
        return Spec(
            name=key[0],
            version=key[1],
            source=source,
            info=info,
            job=number,
            version_id=number,
            created=int(time.time()),
        )

    def forget_failures(self) -> None:
        for key, outcome in self.outcomes.items():
            if outcome.error:
                self.outcomes[key] = outcome._replace(tried=None)

    def _source(self, key: Key, listing: Listing, settings: Settings) -> Source:
        if listing.fault:
            raise Rejected(listing.fault)
        folder, root = folder_id(*key).hex, Path(listing.place)
        if remote.is_url(listing.place):
            root = self._scratch / "copies" / folder / listing.stamp[:16]
            remote.mirror(listing.place, listing.files, root)
        return Source(
            path=str(root / listing.entry),
            settings=settings if self._cache_dir else replace(settings, allow_cache=False),
            cache_dir=str((self._cache_dir or self._scratch) / folder),
            root=str(root),
            cache_limit=self._limit,
            files=tuple(listing.files),
            checksum=listing.stamp,
            place=listing.place,
            extension=self._extension,
            labels=listing.labels,
        )
