from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

# Not `transaction.atomic`: on SQLite it takes the write lock, and on PostgreSQL each of its
# queries sees what has been committed since.
_BEGIN = {
    "sqlite": "BEGIN DEFERRED",
    "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
}


@contextmanager
def one_moment() -> Iterator[None]:
    """All queries in the block see the database as the first did. It holds up no writer."""
    if connection.in_atomic_block:  # A change has the database to itself already.
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute(_BEGIN[connection.vendor])
    try:
        yield
    finally:
        connection.rollback()
