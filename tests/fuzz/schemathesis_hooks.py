"""Schemathesis loads this, in the clients' environment."""

import itertools

import schemathesis

# Invented names would nearly all get a 404. These exist, and are never deleted.
KEPT = {"name": "kept", "number": 1, "alias": "canary", "id": 1, "file": "model.xml"}
_turns = itertools.cycle([True, True, False])


@schemathesis.hook
def before_call(context, case, kwargs):
    places, method = case.path_parameters or {}, case.method.upper()
    # A change to the first user could end the login that all these calls share.
    spares = method == "DELETE" or (method == "PATCH" and "/users/" in case.path)
    known = next(_turns)
    for key, value in places.items():
        if spares and str(value) == str(KEPT[key]):
            places[key] = 2
        elif known and not spares:
            places[key] = 2 if "/tunings/" in case.path else KEPT[key]  # Job 1 is a check.


@schemathesis.check
def refused_in_our_form(context, response, case):
    if response.status_code >= 400 and case.method.upper() != "HEAD":
        assert response.json()["error"] and response.json()["code"]
