"""What a streamed command has printed, until somebody takes it."""

from collections import deque


class Output:
    """One stream. While it is full, its pieces are not acknowledged, so the command waits."""

    def __init__(self, limit: int) -> None:
        self.pieces: deque[bytes] = deque()
        self.is_claimed = False
        """Whether somebody is iterating over it."""
        self.is_awaited = False
        """Whether somebody waits for the command's end."""
        self.is_truncated = False
        self._limit = limit
        self._size = 0
        self._unacknowledged = 0

    def add(self, piece: bytes) -> None:
        self._unacknowledged += 1
        if self._drops_excess() and self._size >= self._limit:
            self.is_truncated = True
            return
        self.pieces.append(piece)
        self._size += len(piece)

    def take(self) -> bytes:
        piece = self.pieces.popleft()
        self._size -= len(piece)
        return piece

    def _drops_excess(self) -> bool:
        """A command that is waited for has to reach its end, even if nobody reads this."""
        return self.is_awaited and not self.is_claimed

    def unread(self) -> bytes:
        whole = b"".join(self.pieces)
        self.is_truncated |= len(whole) > self._limit
        return whole[: self._limit]

    def take_acknowledgements(self) -> int:
        """How many pieces are to be acknowledged now."""
        if self.pieces and self._size >= self._limit and not self._drops_excess():
            return 0
        count = self._unacknowledged
        self._unacknowledged = 0
        return count
