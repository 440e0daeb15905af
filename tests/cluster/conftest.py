from contextlib import contextmanager

import pytest


@pytest.fixture(scope="session")
def start_stack(tmp_path_factory):
    from tests.cluster.stack import Stack  # It needs boto3, which `make test` does not install.

    @contextmanager
    def start(**options):
        with Stack(tmp_path_factory.mktemp("stack"), **options) as stack:
            stack.start_backends()
            yield stack

    return start
