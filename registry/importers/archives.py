"""Unpacks zip and tar archives into the staging folder."""

import errno
import io
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path

from registry.errors import Rejected
from registry.importers import foreign
from registry.importers.folder import Folder, files_in, is_clutter, relative_path
from registry.importers.lfs import refuse_pointer
from registry.importers.tar import Tar

_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError),
    *(ValueError, IndexError, OverflowError),  # Raised for a header's damaged names and numbers.
)
# The gzip and bzip2 readers report damage with no errno, and a wrong size causes an invalid seek.
_DAMAGE_ERRNOS = (None, errno.EINVAL, errno.ENAMETOOLONG)
_MAX_LINK_BYTES = 4096
# With bzip2 or LZMA, `zipfile` decompresses a whole chunk at once, with no limit on the memory.
_ALLOWED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

Links = dict[str, str]  # Maps a link's name to the member that it points to.


def unpack_all(folder: Folder) -> list[str]:
    """Replaces each archive in the folder with its contents, and returns the archives' names."""
    files, unpacked = files_in(folder.root), []
    for path in files:
        named = path.name.lower().endswith(_SUFFIXES)
        # PyTorch and Keras save their models as zips, which are not to be taken apart.
        if (named or (len(files) == 1 and _looks_packed(path))) and not foreign.refusal(path):
            refuse_pointer(path)
            archive = folder.detach(path)
            _unpack(archive, path.name, folder, path.parent)
            archive.unlink()
            unpacked.append(path.name)
    return unpacked


def _looks_packed(path: Path) -> bool:
    """Recognizes an archive that lost its extension, or that a browser named `m.tar (1).gz`."""
    with path.open("rb") as file:
        start = file.read(262)
    compressed = start.startswith((b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ"))
    return compressed or start[257:] == b"ustar"


def _unpack(archive: Path, name: str, folder: Folder, under: Path) -> None:
    # The content decides: browsers unzip a .tar.gz as they save it, and keep the name.
    with archive.open("rb") as file:
        unpack = _unzip if file.read(4) in (b"PK\3\4", b"PK\5\6") else _untar
    try:
        _copy_links(unpack(archive, folder, under), folder, under)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _DAMAGE_ERRNOS:
            raise
        raise Rejected(
            f"'{name}' is cut off or damaged, or is not a zip or tar archive. Copy or pack it "
            "again, then upload it."
        ) from None
    except NotImplementedError:
        raise Rejected(
            f"'{name}' is a zip with another compression than Deflate, such as Deflate64 or LZMA. "
            "Pack it as a .tar, or upload the files as they are."
        ) from None


class _IndexLimitedFile(io.FileIO):
    """Limits the size of a zip's index, which `zipfile` reads in one call. Other reads are
    small."""

    def __init__(self, path: Path, folder: Folder) -> None:
        super().__init__(path)
        self._folder = folder

    def read(self, size: int | None = -1, /) -> bytes:
        self._folder.check_index(size or 0)
        return super().read(size)


def _unzip(archive: Path, folder: Folder, under: Path) -> Links:
    links = {}
    with _IndexLimitedFile(archive, folder) as file, zipfile.ZipFile(file) as source:
        for member in source.infolist():
            name = member.filename
            if name.endswith(("/", "\\")):
                continue
            if member.flag_bits & 1:
                raise Rejected(f"'{name}' is encrypted. Pack it again without a password.")
            if member.compress_type not in _ALLOWED_COMPRESSIONS:
                raise NotImplementedError
            with source.open(member) as content:
                if stat.S_ISLNK(member.external_attr >> 16):
                    links[name] = _link_target(name, content.read(_MAX_LINK_BYTES).decode())
                else:
                    folder.write(under, name, member.file_size, content)
    return links


def _untar(archive: Path, folder: Folder, under: Path) -> Links:
    links, written = {}, set()
    with Tar.open(archive) as source:
        for member in source:
            folder.check_index(source.header_bytes)
            if member.issym():
                links[member.name] = _link_target(member.name, member.linkname)
            elif member.islnk():
                links[member.name] = posixpath.normpath(member.linkname)
            elif member.isfile() and (content := source.extractfile(member)):
                path = under / relative_path(member.name)
                if path in written:  # A tar may hold a file twice; the later copy wins.
                    path.unlink(missing_ok=True)
                written.add(path)
                folder.write(under, member.name, member.size, content)
        # A compressed tar's checksum is at its very end, past the last member.
        while source.fileobj.read(1 << 20):
            pass
    return links


def _link_target(name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))


def _copy_links(links: Links, folder: Folder, under: Path) -> None:
    """A link to another member becomes a copy, as in a packed Hugging Face cache."""
    for name, target in links.items():
        # Given a file twice, tar stores the second as a link to the first.
        if is_clutter(relative_path(name)) or posixpath.normpath(name) == target:
            continue
        inside = not posixpath.isabs(target) and target.split("/")[0] != ".."
        if inside and (under / target).is_dir():
            continue  # A link to a folder, such as `latest`, adds no new files.
        if not inside or not (under / target).is_file():
            raise Rejected(
                f"'{name}' is a link to a file that is not in the archive. Pack the files "
                "themselves, with `tar --dereference` or with `zip` and no -y."
            )
        folder.duplicate(under, name, under / target)
