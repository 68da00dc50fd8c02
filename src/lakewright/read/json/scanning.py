"""Find the lines and the numbers in JSON text, with Arrow's kernels over its bytes.

On text that is not valid JSON the answers mean nothing, so the text must be parsed afterwards.
"""

from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

ESCAPED_NUL = "\\u0000"
_WORD_BITS = 64


class Scan:
    """Text with a flag for each byte: whether it lies within a string."""

    def __init__(self, text: bytes) -> None:
        self._text = b"".join((b" ", text, b" " * (_WORD_BITS - (len(text) + 1) % _WORD_BITS)))
        plain = self._text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else self._text
        self._bytes = _as_bytes(plain)
        self._in_string = _running_parity(self._equal('"'))

    def with_numbers_listed(self, are_quoted: bool) -> tuple[pa.Buffer, pa.Array]:
        """Return the text with 0 for its first number, 1 for its second and so on, and the numbers.

        With `are_quoted`, these positions are strings that start with NUL.
        """
        pieces = _as_array(self._text, self._number_edges())
        positions, order = _positions(_rounded_up(len(pieces)), are_quoted)
        replaced = pc.take(pa.concat_arrays([positions, pieces]), order[: len(pieces)], boundscheck=False)
        return replaced.buffers()[2], pc.take(pieces, pa.arange(1, len(pieces), 2), boundscheck=False)

    def _number_edges(self) -> pa.Array:
        in_range = pc.and_(pc.greater_equal(self._bytes, _byte("-")), pc.less_equal(self._bytes, _byte("9")))
        in_number = pc.and_not(in_range, self._in_string)
        if b"N" in self._text and b"NaN" in self._text:
            ends = self._outside_strings("N")
            in_number = pc.or_(pc.or_(in_number, ends), pc.and_(_after(ends), self._equal("a")))
        if not self._has_exponents(edges := _edges(in_number)):
            return edges
        exponents = pc.and_(pc.or_(self._equal("e"), self._equal("E")), _after(in_number))
        return _edges(pc.or_(pc.or_(in_number, exponents), self._outside_strings("+")))

    def _has_exponents(self, edges: pa.Array) -> bool:
        capitals = pc.bit_wise_and(self._bytes.take(edges), _byte("\xdf"))
        return bool(pc.equal(capitals, _byte("E")).true_count)

    def _equal(self, character: str) -> pa.Array:
        return pc.equal(self._bytes, _byte(character))

    def _outside_strings(self, character: str) -> pa.Array:
        return pc.and_not(self._equal(character), self._in_string)


def split_lines(text: bytes) -> pa.Array:
    """Return the lines with their line feeds, without copying them."""
    return _as_array(text, _ends_of(pc.equal(_as_bytes(text)[:-1], _byte("\n"))))


def _as_bytes(text: bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.uint8(), len(text), [None, pa.py_buffer(text)])


def _as_array(text: bytes, cuts: pa.Array) -> pa.Array:
    """Wrap UTF-8 as strings that are cut before these bytes, without copying it."""
    ends = pa.array([0, len(text)], pa.int32())
    offsets = pa.concat_arrays([ends[:1], cuts, ends[1:]])
    return pa.Array.from_buffers(
        pa.string(), len(offsets) - 1, [None, offsets.buffers()[1], pa.py_buffer(text)]
    )


def bytes_of(texts: pa.Array) -> bytes:
    """Join strings."""
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_buffer())


def _running_parity(flags: pa.Array) -> pa.Array:
    """Say at each place whether an odd number of flags is set so far. It works on 64 of them at a time."""
    words = pa.Array.from_buffers(pa.uint64(), len(flags) // _WORD_BITS, [None, flags.buffers()[1]])
    for shift in (1, 2, 4, 8, 16, 32):
        words = pc.bit_wise_xor(words, pc.shift_left(words, _word(shift)))
    is_odd = pc.shift_right(words, _word(_WORD_BITS - 1))
    was_odd = pc.bit_wise_and(pc.subtract(pc.cumulative_sum(is_odd), is_odd), _word(1))
    words = pc.bit_wise_xor(words, pc.negate(was_odd))
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, words.buffers()[1]])


def _after(flags: pa.Array) -> pa.Array:
    """Say at each place whether the flag before it is set."""
    return pa.concat_arrays([flags[:1], flags[:-1]])


def _edges(flags: pa.Array) -> pa.Array:
    """Return the positions at which a flag differs from the one before."""
    return _ends_of(pc.xor(flags[1:], flags[:-1]))


def _ends_of(flags: pa.Array) -> pa.Array:
    """Return the position after each flag that is set. This is quicker than indices_nonzero."""
    return _from_one(_rounded_up(len(flags)))[: len(flags)].filter(flags)


@lru_cache(maxsize=2)
def _from_one(count: int) -> pa.Array:
    return pa.arange(1, count + 1).cast(pa.int32())


@lru_cache(maxsize=2)
def _positions(pieces: int, are_quoted: bool) -> tuple[pa.Array, pa.Array]:
    """Return "0", "1" and so on, and the order that puts them in place of every other piece after them."""
    places, count = pa.arange(0, pieces), pieces // 2
    is_number = pc.bit_wise_and(places, 1).cast(pa.bool_())
    order = pc.if_else(is_number, pc.shift_right(places, 1), pc.add(places, count))
    texts = places[:count].cast(pa.string())
    if are_quoted:
        texts = pc.binary_join_element_wise(f'"{ESCAPED_NUL}', texts, '"', "")
    return texts, order.cast(pa.int32())


def _rounded_up(count: int) -> int:
    """Round up to 3, 6, 12, 24..., so that texts of a similar size share their arrays of positions."""
    return 3 << (count // 3).bit_length()


def _byte(character: str) -> pa.Scalar:
    return pa.scalar(ord(character), pa.uint8())


def _word(value: int) -> pa.Scalar:
    return pa.scalar(value, pa.uint64())
