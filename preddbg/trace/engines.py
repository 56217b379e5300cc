"""Who writes memory and who reads it. The pair decides what has to lie between a write and its read."""

from enum import Enum, auto

from msgspec import Struct


class Writer(Enum):
    CPU = auto()
    PFP = auto()
    ME = auto()  # with wr_confirm, or a DMA with cp_sync
    ME_UNCONFIRMED = auto()
    DMA = auto()  # without cp_sync
    COUNTERS = auto()
    END_OF_PIPE = auto()
    CS_DONE = auto()
    PS_DONE = auto()
    DISPATCH = auto()
    DRAW = auto()

    # Members are only ever equal to themselves, and Enum's own hash is slow enough to show in a profile.
    __hash__ = object.__hash__


SHADERS = frozenset({Writer.DISPATCH, Writer.DRAW})


class Use(Enum):
    """What a word is read for, which decides who is suspected of having written it unseen."""

    WORD = auto()  # a predicate word, a draw count, or the source of a copy
    AWAITED = auto()  # by WAIT_REG_MEM
    SLOT = auto()  # part of a query slot
    PRIVATE = auto()  # an IB, or the driver's scratch, which the application's shaders do not write


class Reader(Struct, frozen=True, gc=False):
    """How a word is read."""

    on_pfp: bool = False
    through_l2: bool = False
    is_dma: bool = False  # so it queues behind earlier DMAs
    can_race: bool = True
    use: Use = Use.WORD


PFP = Reader(on_pfp=True)
ME = Reader()
SHOWN = Reader(can_race=False)  # a panel shows the in-order value
POLL = Reader(can_race=False, use=Use.AWAITED)  # a wait reads again until its test passes
SLOT = Reader(can_race=False, use=Use.SLOT)
FETCH = Reader(can_race=False, use=Use.PRIVATE)


class Need(Enum):
    """A step that has to lie between a write and its read, in the order of this list."""

    DISPATCH_WAIT = "a wait for the dispatch (CS_PARTIAL_FLUSH)"
    DRAW_WAIT = "a wait for the draw (PS_PARTIAL_FLUSH)"
    FENCE_WAIT = "a wait for the end-of-pipe write (WAIT_REG_MEM)"
    DMA_WAIT = "a wait for the DMA (cp_sync)"
    WRITE_CONFIRM = "wr_confirm on the write"
    WRITE_BACK = "an L2 write-back (SURFACE_SYNC with TC)"
    GL2_WRITE_BACK = "an L2 write-back (ACQUIRE_MEM with GL2_WB)"
    QUEUE_WAIT = "a wait for the other queue (WAIT_REG_MEM on a label that it writes afterwards)"
    PFP_SYNC = "PFP_SYNC_ME"
