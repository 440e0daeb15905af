"""What an API key may do. Each set lists the scopes that allow one kind of request."""

import hashlib

READ, INFER, PUBLISH, MANAGE = ALL = ("read", "infer", "publish", "manage")

CAN_DESCRIBE = frozenset(ALL)  # Clients read a model's metadata before they call it.
CAN_INFER = frozenset({INFER, MANAGE})
CAN_BROWSE = frozenset({READ, PUBLISH, MANAGE})  # A publisher needs to poll its upload's job.
CAN_PUBLISH = frozenset({PUBLISH, MANAGE})
CAN_MANAGE = frozenset({MANAGE})
LOGIN_ONLY: frozenset[str] = frozenset()


def digest(secret: str) -> str:
    # Keys are long and random, so a fast hash is enough, and it can run on every request.
    return hashlib.sha256(secret.encode()).hexdigest()


def bearer(authorization: str) -> str | None:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def refusal(held: frozenset[str], accepted: frozenset[str]) -> str:
    has, needs = ", ".join(sorted(held)), " or ".join(sorted(accepted))
    return f"This API key's scope is {has}; this request needs {needs}."
