import re
from collections.abc import Iterable, Iterator

from django.db.models import F, QuerySet

from registry.contract import examples
from registry.contract.examples import Example
from registry.errors import BadSetting, Rejected
from registry.importers import Incoming
from registry.models import LoggedRequest, Model, StoredExample, TestSet
from registry.services.changes import change, record
from registry.services.models import current
from registry.test_sets.limits import check_size
from registry.test_sets.reading import read_examples
from registry.test_sets.requests import to_request


def upload_test_set(model: Model, name: str, files: Iterable[Incoming], *, by: str) -> TestSet:
    return _store(model, name, read_examples(files), by)


def from_captured(model: Model, name: str, count: int, *, by: str) -> TestSet:
    """Takes the latest requests that were answered. They get no labels."""
    if model.test_sets.filter(
        name=name.replace("\0", " ")
    ).exists():  # Perhaps a file was forgotten.
        raise BadSetting("name", f"'{name}' exists. Give a file to replace it, or another name.")
    if not captured(model).exists():
        raise Rejected(f"No request to '{model}' is captured. Give a file, or set capture_percent.")
    return _store(model, name, captured_examples(model, count), by)


def captured(model: Model) -> QuerySet[LoggedRequest]:
    return LoggedRequest.objects.filter(model=model, failed=False, captured_bytes__gt=0)


def captured_examples(model: Model, count: int) -> Iterator[Example]:
    latest = captured(model).defer("stored_response")[:count]
    return (as_example(entry) for entry in latest if entry.stored_request)


def require(model: Model, name: str) -> None:
    if name not in (names := list(model.test_sets.values_list("name", flat=True))):
        known = ", ".join(names) or "none"
        raise BadSetting("test_set", f"'{model}' has no such test set. It has: {known}.")


def _store(model: Model, name: str, given: Iterable[Example], by: str) -> TestSet:
    """It replaces a test set of the same name."""
    _check_name(name)
    info = next((info for version in model.versions.all() if (info := version.info)), None)
    encoded, size, labelled = list[bytes](), 0, 0
    for example in given:
        try:
            # Only a table's rows can differ in whether they suit the model.
            if info and (not encoded or isinstance(example.input, examples.Row)):
                to_request(example.input, info)
            encoded.append(examples.encode(example))
        except (Rejected, ValueError, OverflowError, RecursionError) as error:
            raise Rejected(f"{example.place}: {error}") from None
        size, labelled = size + len(encoded[-1]), labelled + (example.expected is not None)
        check_size(len(encoded), size)
    if not encoded:
        raise Rejected("The files hold no example.")
    with change():
        model = current(model)
        gate = model.parsed_gate
        if gate and gate.test_set == name and gate.needs_labels and not labelled:
            raise Rejected(f"The gate needs labels in '{name}', and these files have none.")
        model.test_sets.filter(name=name).delete()
        counts = {"size": len(encoded), "labelled": labelled, "stored_bytes": size}
        test_set = model.test_sets.create(name=name, created_by=by, **counts)
        rows = (StoredExample(test_set=test_set, content=content) for content in encoded)
        StoredExample.objects.bulk_create(rows, batch_size=100)
        record(by, "uploaded", test_set, examples=len(encoded))
    return test_set


def add_request(entry: LoggedRequest, name: str, expected: object, *, by: str) -> TestSet:
    """Creates the test set if it is new."""
    _check_name(name)
    try:
        content = examples.encode(as_example(entry, expected))
    except (ValueError, OverflowError, RecursionError) as error:
        raise BadSetting("expected", f"It cannot be stored: {error}") from None
    with change():
        assert entry.model
        test_set, _ = current(entry.model).test_sets.get_or_create(
            name=name, defaults={"created_by": by}
        )
        check_size(test_set.size + 1, test_set.stored_bytes + len(content))
        test_set.examples.create(content=content)
        TestSet.objects.filter(pk=test_set.pk).update(
            size=F("size") + 1,
            labelled=F("labelled") + int(expected is not None),
            stored_bytes=F("stored_bytes") + len(content),
        )
        record(by, "added a request", test_set, request=entry.request_id)
        return TestSet.objects.get(pk=test_set.pk)


def as_example(entry: LoggedRequest, expected: object = None) -> Example:
    if not (body := entry.body):
        raise Rejected(
            f"The body of {entry} is not kept. Set the model's capture_percent to keep later ones."
        )
    return Example(str(entry), body, expected)


def delete_test_set(test_set: TestSet, *, by: str) -> None:
    with change():
        if (gate := current(test_set.model).parsed_gate) and gate.test_set == test_set.name:
            raise Rejected(f"The model's gate uses '{test_set.name}'. Change the gate first.")
        record(by, "deleted", test_set)
        TestSet.objects.filter(pk=test_set.pk).delete()


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise BadSetting("name", "Name it with up to 100 letters, digits, '_', '.' and '-'.")
