"""What the rest of stopnet asks of a front end. Any `nn.Module` with these attributes is one."""

from typing import Protocol, runtime_checkable

from torch import Tensor


@runtime_checkable
class SegmentFrontEnd(Protocol):
    """Padded segments `(batch, samples)` and their lengths `(batch,)` to features `(batch, size)`.

    Attributes:
        sets: The name and the number of each set of columns, in order.
        window: The samples by which an interval is widened, half on each side.
        shortest: The fewest samples that a segment may have.
    """

    @property
    def sets(self) -> dict[str, int]: ...

    @property
    def window(self) -> int: ...

    @property
    def shortest(self) -> int: ...

    def __call__(self, waveforms: Tensor, lengths: Tensor) -> Tensor: ...


@runtime_checkable
class FrameFrontEnd(Protocol):
    """Padded utterances `(batch, samples)` and their lengths `(batch,)` to features `(batch, frames, size)`.

    Attributes:
        sets: The name and the number of each set of columns, in order.
        window: The samples in a frame.
        hop: The samples from one frame to the next.
        margin: The samples on each side of a frame that it depends on: a whole number of hops.
    """

    @property
    def sets(self) -> dict[str, int]: ...

    @property
    def window(self) -> int: ...

    @property
    def hop(self) -> int: ...

    @property
    def margin(self) -> int: ...

    def __call__(self, waveforms: Tensor, lengths: Tensor) -> Tensor: ...
