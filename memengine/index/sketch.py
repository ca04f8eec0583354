"""Binary quantisation: a bit for each dimension of a vector, by which a scan chooses the few to compare in full."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memengine.embed import Vectors
from memengine.index.sparse import top
from memengine.index.table import Rows
from memengine.store import Snapshot

SHORTLIST = 4_000
_STEP, _SAMPLE = 4_000, 4_000  # vectors
_BLOCK = 8_192  # codes; few enough to stay in the processor's cache


@dataclass(frozen=True)
class Sketch:
    centre: Vectors
    """Around it, each bit is about as often set as not."""
    codes: NDArray[np.uint64]
    """A row for each 64 dimensions, and a column for each of a tier's first chunks."""

    @classmethod
    def of(cls, db: Snapshot, keys: Rows, earlier: Self | None) -> Self:
        """`earlier` has the first of these chunks."""
        centre = earlier.centre if earlier else db.chunks.read(keys[:: len(keys) // _SAMPLE + 1]).mean(axis=0)
        parts = [earlier.codes] if earlier else []
        for start in range(parts[0].shape[1] if parts else 0, len(keys), _STEP):
            parts.append(_codes(db.chunks.read(keys[start : start + _STEP]) - centre).T)
        return cls(centre, np.concatenate(parts, axis=1))

    def shortlist(self, positions: Rows, vector: Vectors) -> Rows:
        """Of some rising positions, those that may be the nearest, and those that came after the sketch."""
        known = positions[: np.searchsorted(positions, self.codes.shape[1])]
        if len(known) <= SHORTLIST:
            return positions
        # Only the signs of the query's larger half count. Half way to the centre, it finds more than at either end.
        moved = vector - self.centre / 2
        opposite, large = _codes(np.stack([-moved, np.abs(moved) - np.median(np.abs(moved))]))[..., None]
        agreeing = np.empty(self.codes.shape[1], dtype=np.min_scalar_type(len(vector) // 2 + 1))
        for block in (slice(start, start + _BLOCK) for start in range(0, len(agreeing), _BLOCK)):
            np.bitwise_count((self.codes[:, block] ^ opposite) & large).sum(
                axis=0, out=agreeing[block], dtype=agreeing.dtype
            )
        best = top(1 + (agreeing if len(known) == len(agreeing) else agreeing[known]), SHORTLIST)
        return np.concatenate([known[best], positions[len(known) :]])


def _codes(vectors: Vectors) -> NDArray[np.uint64]:
    bits = np.pad(vectors > 0, [(0, 0), (0, -vectors.shape[1] % 64)])
    return np.packbits(bits, axis=1).view(np.uint64)
