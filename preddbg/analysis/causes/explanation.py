"""What an explanation holds. `why` makes them."""

from dataclasses import dataclass
from enum import Enum, auto

from preddbg.analysis.naming.text import Text
from preddbg.capture.memory import Moment
from preddbg.trace.counters import DumpKind
from preddbg.trace.verdicts import Race, Verdict


class Role(Enum):
    """A link's part in the chain. The value is its heading."""

    GOVERNED = "Set by"
    INSIDE = "Inside"
    READ = "Read"
    WRITTEN = "Written by"
    NOT_WRITTEN = "Not written"
    SUSPECT = "Maybe changed"
    COUNTED = "Counted"
    GOVERNS = "Governs"
    RACE = "Race"
    HANG = "Hang"
    FIX = "Fix"
    DONE = "Done"
    NOT_DONE = "Not done"
    EVIDENCE = "Evidence"
    DISAGREES = "Disagrees"
    PAGE_FAULT = "Page fault"
    EDITED = "What if"
    NOTE = "Note"


@dataclass(frozen=True, slots=True)
class Reason:
    """One link in the chain of causes."""

    role: Role
    text: Text
    steps: tuple[int, ...] = ()  # the packets that it is about
    location: int | None = None  # the word or slot that it is about
    depth: int = 0  # it explains the nearest link above it that is less deep


class InputKind(Enum):
    """What the user can state or attach. Each names the fields of a Decider that it uses."""

    SAMPLES = auto()  # of `work`: a DrawInput edit
    STREAMOUT = auto()  # of `work` on `stream`: a DrawInput edit
    WORD = auto()  # at `location`: a WordEdit
    SHADER_WRITE = auto()  # by `work` at `location`: a ShaderWrite edit
    ARRIVAL = auto()  # at the SET_PREDICATION at `step`: an Arrival edit
    MEMORY = auto()  # `size_bytes` at `location`, which a dump would supply: a word, a slot or a missing IB


@dataclass(frozen=True, slots=True)
class Decider:
    """Something that the user can state or attach, and that the verdict turns on."""

    kind: InputKind
    label: str  # "Samples of draw 1"
    work: int | None = None
    step: int | None = None
    location: int | None = None
    size_bytes: int = 0
    stream: int = 0
    value: int | None = None  # as it stands; None if unknown. For STREAMOUT, the primitives that did not fit
    moment: Moment = Moment.AFTER  # for MEMORY, when the dump has to be taken


@dataclass(frozen=True, slots=True)
class Source:
    """Memory that a governing condition read: what the DB memory panel should show."""

    step: int  # of the packet that read it
    location: int
    kind: DumpKind | None  # None for a plain word
    size_dwords: int = 0  # of a plain word: 1 or 2


@dataclass(frozen=True, slots=True)
class Explanation:
    """A verdict, the reason in one sentence, and the chain of causes behind it."""

    title: str  # "Draw 3 is skipped"
    verdict: Verdict
    lean: Verdict | None
    race: Race | None
    sentence: Text  # the reason, with both outcomes where there is a race
    assumes: tuple[str, ...]
    chain: tuple[Reason, ...] = ()
    deciders: tuple[Decider, ...] = ()
    sources: tuple[Source, ...] = ()  # each link of a continued predicate, in order

    @property
    def steps(self) -> tuple[int, ...]:
        """The packets in the chain, each once, from effect to cause."""
        return tuple(dict.fromkeys(step for reason in self.chain for step in reason.steps))

    @property
    def roots(self) -> list[int]:
        """The links at which the chain ends: what went wrong, or else the one draw or write behind it."""
        chain, faults = self.chain, (Role.RACE, Role.HANG, Role.NOT_WRITTEN, Role.SUSPECT)
        if found := [index for index, reason in enumerate(chain) if reason.role in faults]:
            return found
        places = [(reason.role, reason.depth) for reason in chain]
        last = next((each for each in reversed(places) if each[0] in (Role.WRITTEN, Role.COUNTED)), None)
        # A count that is not stated is no cause of a verdict that is known all the same.
        is_idle = self.verdict is not Verdict.UNKNOWN and any(each.value is None for each in self.deciders)
        return [places.index(last)] if last and places.count(last) == 1 and not is_idle else []
