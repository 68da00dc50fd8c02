"""The zip archive of parts that an .xlsx, .xlsb or .ods file is."""

import copy
import io
import posixpath
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

from isal import isal_zlib

from lakewright import limits
from lakewright.diagnostics import Code
from lakewright.errors import SourceError
from lakewright.read.excel.guards import Allowance, damaged, encrypted

_FIRST_READ = 1 << 14
_LARGEST_READ = 2 * limits.MIB
_LARGEST_SMALL_PART = 32 * limits.MIB
_ENCRYPTED_FLAG = 1

Element = tuple[str, dict[str, str]]
"""A tag's name and its attributes, without namespace prefixes."""


class Package:
    def __init__(self, content: bytes, allowance: Allowance) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(content))
        except zipfile.BadZipFile:
            raise damaged("its zip directory cannot be read") from None
        members = self._archive.infolist()
        if len(members) > limits.ARCHIVE_MEMBERS:
            raise SourceError(Code.WORKBOOK_TOO_MANY_PARTS(limit=limits.ARCHIVE_MEMBERS))
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise encrypted()
        self.unpacked_size = sum(member.file_size for member in members)
        allowance.check_unpacked(self.unpacked_size)
        self._parts = {_key(member.filename): member for member in members}
        if len(self._parts) < len(members):
            raise damaged("two of its parts have one name")

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._parts

    def size(self, part: str) -> int:
        return self._parts[_key(part)].file_size

    def read(self, part: str) -> Iterator[bytes]:
        """Unpack a part in pieces that start small, and prove that it is no larger than it claims."""
        if part not in self:
            raise damaged(f"the part {part} is missing")
        member = copy.copy(self._parts[_key(part)])
        member.file_size += 1  # zipfile would stop at the claimed size, but calamine reads on
        size, total = _FIRST_READ, 0
        try:
            with self._archive.open(member) as stream:
                if member.compress_type == zipfile.ZIP_DEFLATED:
                    # Twice as fast as zlib. A zipfile without this attribute would only be slower.
                    vars(stream)["_decompressor"] = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
                while piece := stream.read(size):
                    total += len(piece)
                    size = min(4 * size, _LARGEST_READ)
                    yield piece
        except zipfile.BadZipFile:
            raise damaged(f"the part {part} fails its checksum") from None
        if total != self.size(part):
            raise damaged(f"the part {part} is not the size that it claims")

    def elements(self, part: str, *names: str) -> list[Element]:
        """List the elements with these names in one of the small parts, if the workbook has it."""
        if part not in self:
            return []
        if self.size(part) > _LARGEST_SMALL_PART:
            raise SourceError(Code.WORKBOOK_PART_TOO_LARGE(part=part, limit=_LARGEST_SMALL_PART))
        found: list[Element] = []

        def start(tag: str, attributes: dict[str, str]) -> None:
            if (name := _local(tag)) in names:
                found.append((name, {_local(key): value for key, value in attributes.items()}))

        def refuse_doctype(*_: object) -> None:
            raise damaged(f"the part {part} declares a DTD")

        parser = expat.ParserCreate()
        parser.StartElementHandler = start
        parser.StartDoctypeDeclHandler = refuse_doctype
        parser.Parse(b"".join(self.read(part)), True)
        return found

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the name of each part that this one refers to, by the link's id."""
        folder = posixpath.dirname(part)
        listed = self.elements(links_part(part), "Relationship")
        return {
            link["Id"]: (
                posixpath.basename(link.get("Type", "")),
                posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
            )
            for _, link in listed
        }


def links_part(part: str) -> str:
    """Name the part that lists this one's links, or for the empty name those of the package."""
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _key(name: str) -> str:
    return name.replace("\\", "/").lstrip("/").lower()


def _local(name: str) -> str:
    return name.rpartition(":")[2]
