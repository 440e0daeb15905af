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
def consistent_read() -> Iterator[None]:
    """All queries in the block read one snapshot of the database, without blocking writers."""
    if connection.in_atomic_block:  # Inside `change()`, no other change can commit.
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute(_BEGIN[connection.vendor])
    try:
        yield
    finally:
        connection.rollback()
