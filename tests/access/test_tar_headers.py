"""A tar's headers are refused by the size that they claim, before they are read."""

import gzip
import io
import tarfile
import tracemalloc

import pytest

from registry.errors import Rejected
from registry.importers import Incoming, Limits, build_package


def header(kind=tarfile.REGTYPE, size=0, name="m.onnx", **pax):
    member = tarfile.TarInfo(name)
    member.type, member.size, member.pax_headers = kind, size, pax
    return member.tobuf(tarfile.PAX_FORMAT if pax else tarfile.GNU_FORMAT)


def link(target):
    member = tarfile.TarInfo("link")
    member.type, member.linkname = tarfile.SYMTYPE, target
    return member.tobuf()


@pytest.fixture
def unpack(tmp_path):
    def build(content, **limits):
        (path := tmp_path / "m.tar").write_bytes(content)
        return build_package([Incoming(path.name, path)], tmp_path, Limits(8 << 20, **limits))

    return build


@pytest.mark.parametrize("before", [b"", header(name="first")], ids=["first", "later"])
@pytest.mark.parametrize(
    "kind", [tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK]
)
def test_an_oversized_header_takes_no_memory(unpack, before, kind):
    bomb = gzip.compress(before + header(kind, 256 << 20)) + gzip.compress(bytes(1 << 20)) * 256
    tracemalloc.start()
    try:
        with pytest.raises(Rejected, match="more than 32,768 bytes of headers"):
            unpack(bomb)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


SPARSE = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
FAULTS = {
    "a chain of headers": (header(tarfile.XHDTYPE) * 5000, "bytes of headers"),
    "a header of negative size": (header(tarfile.XHDTYPE, -1024), "bytes of headers|damaged"),
    "an endless map of holes": (header(**SPARSE) + b"9999999\n" + b"1\n" * 99_999, "of headers"),
    "a map with no numbers": (header(**SPARSE) + b"many\n", "damaged"),
    "a file of negative size": (header(**{"GNU.sparse.realsize": "-9999999"}), "damaged"),
    "a size past any disk": (header(size=2**62, name=".hidden"), "damaged"),
    "a size past any number": (header(size=2**70, name=".hidden"), "damaged"),
    "a link to a name that is too long": (link("a" * 300), "damaged"),
    "a long hidden name, twice": (header(name=".a" * 200) * 2, "damaged"),
    "many long names": (header(tarfile.DIRTYPE, name="a" * 30_000) * 100, "more than 5 files"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_other_headers_without_bounds_are_refused(unpack, fault):
    content, words = FAULTS[fault]
    with pytest.raises(Rejected, match=words):
        unpack(content + bytes(1024), max_files=5)


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_long_names_and_attributes_as_people_have_them_pass(unpack, form):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form, pax_headers={"comment": "a"}) as tar:
        member = tarfile.TarInfo("/".join(["é" * 100] * 3 + ["m.onnx"]))
        member.size, member.pax_headers = 1, {"SCHILY.xattr.user.origin": "a" * 8000}
        tar.addfile(member, io.BytesIO(b"1"))
    assert unpack(packed.getvalue()).files == {"m.onnx": 1}
