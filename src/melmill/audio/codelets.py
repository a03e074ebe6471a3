"""Small Fourier transforms as straight-line vector code, written out at compile time by running `_dft` on IR."""

import cmath
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from melmill.audio.lanes import LANES, broadcast, constant, emits, floats, inlined, place, shift

POINT = 2 * LANES  # A complex point in memory: LANES real parts, then LANES imaginary parts.
_FUSE = ["contract"]


@dataclass(frozen=True)
class _Point:
    """A complex vector whose arithmetic emits instructions."""

    builder: Any
    re: Any
    im: Any

    def _each(self, emit: Any, re: Any, im: Any) -> "_Point":
        return _Point(self.builder, emit(self.re, re, flags=_FUSE), emit(self.im, im, flags=_FUSE))

    def __add__(self, other: "_Point") -> "_Point":
        return self._each(self.builder.fadd, other.re, other.im)

    def __sub__(self, other: "_Point") -> "_Point":
        return self._each(self.builder.fsub, other.re, other.im)

    def __mul__(self, factor: Any) -> "_Point":
        factor = constant(float(np.float32(factor))) if isinstance(factor, float) else factor
        return self._each(self.builder.fmul, factor, factor)

    def times_i(self) -> "_Point":
        return _Point(self.builder, self.builder.fneg(self.im), self.re)  # LLVM folds the sign into the next sum.

    def rotated(self, cos: Any, sin: Any) -> "_Point":
        return self * cos + self.times_i() * sin


def _dft(x: list[_Point]) -> list[_Point]:
    n = len(x)
    if n == 1:
        return x
    if n % 2:
        return _odd_dft(x)
    low, high = [], []
    for k, (even, odd) in enumerate(zip(_dft(x[::2]), _dft(x[1::2]), strict=True)):
        turn = cmath.exp(-2j * cmath.pi * k / n)
        if 4 * k == n:
            pair = even - odd.times_i(), even + odd.times_i()
        else:
            if k and 8 * k % n == 0:  # An eighth of a turn: two sums, and a product that fuses with the next sum.
                odd = (odd - odd.times_i() if turn.real > 0 else odd + odd.times_i()) * turn.real
            elif k:
                odd = odd.rotated(turn.real, turn.imag)
            pair = even + odd, even - odd
        low.append(pair[0])
        high.append(pair[1])
    return low + high


def _odd_dft(x: list[_Point]) -> list[_Point]:
    """Inputs j and n - j share a cosine, and their sines are opposite; so are those of outputs k and n - k."""
    n = len(x)
    pairs = [(x[j] + x[n - j], x[j] - x[n - j]) for j in range(1, n // 2 + 1)]
    out = [sum((both for both, _ in pairs), x[0])] * n
    for k in range(1, n // 2 + 1):
        turns = [cmath.exp(-2j * cmath.pi * j * k / n) for j in range(1, n // 2 + 1)]
        cosines = sum((both * turn.real for (both, _), turn in zip(pairs, turns, strict=True)), x[0])
        first, *rest = (gap * turn.imag for (_, gap), turn in zip(pairs, turns, strict=True))
        sines = sum(rest, first).times_i()
        out[k], out[n - k] = cosines + sines, cosines - sines
    return out


def _butterfly(radix: int, twiddled: bool) -> Any:
    """Return an intrinsic that transforms `radix` points, `stride` apart, in place, and then turns each output."""

    @emits(types.void, floats, types.intp, floats)
    def butterfly(builder: Any, at: Any, stride: Any, twiddles: Any) -> None:
        starts = [builder.gep(at, [builder.mul(stride, stride.type(i))]) for i in range(radix)]
        places = [(place(builder, start, 0), place(builder, start, LANES)) for start in starts]
        points = [_Point(builder, builder.load(re, align=4), builder.load(im, align=4)) for re, im in places]
        for k, (point, (re, im)) in enumerate(zip(_dft(points), places, strict=True)):
            if k and twiddled:
                cos, sin = (builder.load(builder.gep(twiddles, [stride.type(2 * k - i)])) for i in (2, 1))
                point = point.rotated(broadcast(builder, cos), broadcast(builder, sin))
            builder.store(point.re, re, align=4)
            builder.store(point.im, im, align=4)

    return butterfly


def sweep(radix: int) -> Any:
    """Return a compiled pass: in each of `groups` runs of radix × `count` points, `count` butterflies."""
    first, later = _butterfly(radix, twiddled=False), _butterfly(radix, twiddled=True)

    @inlined
    def run(at: Any, groups: int, count: int, stride: int, twiddles: Any) -> None:
        for _ in range(groups):
            first(at, stride, twiddles)
            for j in range(1, count):
                later(shift(at, j * POINT), stride, shift(twiddles, j * 2 * (radix - 1)))
            at = shift(at, radix * stride)

    return run
