import pytest

from inference.dataplane.access import Access
from inference.protocols.compression import choose_encoding


@pytest.mark.parametrize(
    ("address", "anonymous", "require", "access"),
    [
        ("127.0.0.1", False, False, Access.LOCAL),
        ("::1", False, False, Access.LOCAL),
        ("0.0.0.0", False, False, Access.KEY),
        ("::", False, False, Access.KEY),
        ("192.0.2.7", False, False, Access.KEY),
        (None, False, False, Access.KEY),
        ("0.0.0.0", True, False, Access.ANYONE),
        ("127.0.0.1", False, True, Access.KEY),
        ("0.0.0.0", True, True, Access.KEY),
    ],
)
def test_the_bind_address_decides_unless_a_flag_does(address, anonymous, require, access):
    assert Access.of(address, allow_anonymous=anonymous, require_key=require) is access


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        (b"gzip, deflate, br", b"gzip"),
        (b"DEFLATE", b"deflate"),
        (b"gzip;q=0.2, deflate; q=0.8", b"deflate"),
        (b"gzip;q=0", None),
        (b"gzip;q=soon", None),
        (b"identity, gzip;q=0.5", None),
        (b"br", None),
    ],
)
def test_the_clients_preferred_encoding_is_used(accept, chosen):
    assert choose_encoding(accept) == chosen
