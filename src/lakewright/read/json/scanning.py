"""Find the numbers and the objects in JSON text, with Arrow's kernels over its bytes.

On text that is not valid JSON the answers mean nothing, so the text must be parsed afterwards.
"""

import pyarrow as pa
import pyarrow.compute as pc

_WORD_BITS = 64


class Scan:
    """Text with a flag for each byte: whether it lies within a string."""

    def __init__(self, text: bytes) -> None:
        self._text = b"".join((b" ", text, b" " * (_WORD_BITS - (len(text) + 1) % _WORD_BITS)))
        plain = self._text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else self._text
        self._bytes = pa.Array.from_buffers(pa.uint8(), len(plain), [None, pa.py_buffer(plain)])
        self._in_string = _running_parity(self._equal('"'))

    def around_numbers(self) -> tuple[pa.Array, pa.Array]:
        """Return the text before, between and after the numbers, and the numbers."""
        in_range = pc.and_(pc.greater_equal(self._bytes, _byte("-")), pc.less_equal(self._bytes, _byte("9")))
        in_number = pc.and_not(in_range, self._in_string)
        if self._has_exponents(edges := _edges(in_number)):
            follows_digit = pa.concat_arrays([in_number[:1], in_number[:-1]])
            exponents = pc.and_(pc.or_(self._equal("e"), self._equal("E")), follows_digit)
            edges = _edges(pc.or_(pc.or_(in_number, exponents), self._outside_strings("+")))
        pieces = as_array(self._text, edges)
        return _every_other(pieces, 0), _every_other(pieces, 1)

    def _has_exponents(self, edges: pa.Array) -> bool:
        capitals = pc.bit_wise_and(self._bytes.take(edges), _byte("\xdf"))
        return bool(pc.equal(capitals, _byte("E")).true_count)

    def _equal(self, character: str) -> pa.Array:
        return pc.equal(self._bytes, _byte(character))

    def _outside_strings(self, character: str) -> pa.Array:
        return pc.and_not(self._equal(character), self._in_string)


def as_array(text: bytes, cuts: pa.Array | None = None) -> pa.Array:
    """Wrap UTF-8 as strings that are cut before these bytes, or as one string, without copying it."""
    ends = pa.array([0, len(text)], pa.int32())
    offsets = ends if cuts is None else pa.concat_arrays([ends[:1], cuts, ends[1:]])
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


def _edges(flags: pa.Array) -> pa.Array:
    """Return the positions at which a flag differs from the one before."""
    return pc.add(
        pc.indices_nonzero(pc.xor(flags[1:], flags[:-1])).cast(pa.int32(), safe=False),
        pa.scalar(1, pa.int32()),
    )


def _every_other(values: pa.Array, start: int) -> pa.Array:
    return pc.take(values, pa.arange(start, len(values), 2), boundscheck=False)


def _byte(character: str) -> pa.Scalar:
    return pa.scalar(ord(character), pa.uint8())


def _word(value: int) -> pa.Scalar:
    return pa.scalar(value, pa.uint64())
