"""Every rule. docs/findings.md is made from this table by scripts/build_findings_doc.py."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rule:
    """One kind of fault, as the manual describes it."""

    id: str  # stable: scripts and saved mutes name it
    title: str
    severity: str  # in words, since some depend on what is known
    meaning: str
    spared: str = ""  # the near misses that it leaves alone


FAMILIES: dict[str, tuple[Rule, ...]] = {
    "The predicate packet": (
        Rule(
            "PRED-LAYOUT",
            "SET_PREDICATION has the wrong layout",
            "error",
            "The packet is 3 dwords long on gfx6-8 and 4 from gfx9 on, where the control word comes first.",
            "Either length on a console or a guessed chip.",
        ),
        Rule(
            "PRED-OP",
            "Predicate operation does not exist",
            "error",
            "The operation is 5, 6 or 7, or it is BOOL32 on firmware that is known to lack it.",
            "BOOL32 on a console, on gfx11, or on gfx9 and gfx10 with unknown firmware.",
        ),
        Rule(
            "PRED-NULL",
            "Predicate reads address 0",
            "error",
            "A null address does not turn predication off. Only the CLEAR operation does.",
            "CLEAR, whatever its other bits hold.",
        ),
        Rule(
            "PRED-ALIGN",
            "Predicate address is misaligned",
            "error",
            "ZPASS and PRIMCOUNT need a multiple of 16, and BOOL32 and BOOL64 a multiple of 4.",
        ),
        Rule(
            "PRED-CONTINUE",
            "Continue bit with nothing to continue",
            "warning",
            "The continue bit is on a BOOL predicate, or no packet of the same operation has come since the "
            "last CLEAR or the start.",
            "A chain that began in an earlier submit or before the capture.",
        ),
        Rule(
            "PRED-CHAIN-RESET",
            "Query predicate replaced before use",
            "note",
            "A second ZPASS predicate, for another slot and without the continue bit, replaces one that "
            "governed nothing.",
            "The same packet sent again.",
        ),
        Rule(
            "PRED-WIDTH",
            "Only the upper 32 bits are set",
            "warning",
            "BOOL64 reads a value whose low half is zero and whose high half is not, so a 32-bit predicate "
            "is being decided by its neighbour.",
            "A value that one packet wrote as 64 bits, a 32-bit copy into zeroed scratch, and a capture "
            "whose `driver` names Direct3D 12.",
        ),
        Rule(
            "PRED-LATE-WRITE",
            "Predicate changed after it was read",
            "note",
            "SET_PREDICATION reads memory once. A later write does not reach the packets that it governs.",
            "A write that a new SET_PREDICATION follows.",
        ),
        Rule(
            "FW-PRIMCOUNT",
            "Firmware gets this stream-out chain wrong",
            "warning, or a note if the firmware is not known",
            "Continued PRIMCOUNT packets with action 0 give a wrong answer on gfx8 before PFP feature 49 and "
            "on gfx9 before 38.",
            "A single packet, ZPASS chains and newer firmware.",
        ),
    ),
    "Predicated packets": (
        Rule(
            "PRED-UNSET",
            "Predicated with no predicate set",
            "warning",
            "A packet of a complete graphics submit has the predicate bit, and no SET_PREDICATION of that "
            "submit came before it. It depends on what earlier work left behind.",
            "Incomplete captures, compute queues, and packets after a CLEAR.",
        ),
        Rule(
            "PRED-UNGATED",
            "Runs although the predicate is false",
            "note",
            "A draw, dispatch or memory write has no predicate bit, while conditional rendering is still on: "
            "a CLEAR ends it later, work of the same kind has the bit later, or nothing has the bit at all.",
            "What follows the last predicated work with no CLEAR, which is how radeonsi ends conditional "
            "rendering; a predicate from an earlier submit; and Mesa's trace writes, copies and fills.",
        ),
        Rule(
            "PRED-ON-SYNC",
            "A flush can be skipped",
            "warning",
            "A cache flush, shader wait or fence has the predicate bit, the predicate is false or unknown, "
            "and unpredicated work follows before the operation is repeated.",
            "Predicated PFP_SYNC_ME, markers, DMA, COPY_DATA and WRITE_DATA.",
        ),
        Rule(
            "PRED-ON-WRITE",
            "A predicate's word was not written",
            "note",
            "A copy, fill or write has the predicate bit and was skipped, and a later predicate reads the "
            "word that it would have changed. Direct3D 11 skips copies in this way, and Vulkan does not.",
            "A word that is written again before the read, or that already holds the value; a write that a "
            "COND_EXEC skips; skipped shaders; and scripts.",
        ),
        Rule(
            "PRED-ON-STATE",
            "State can be skipped",
            "warning",
            "NUM_INSTANCES, INDEX_TYPE or a register write has the predicate bit, the predicate is false or "
            "unknown, and later work outside that predicate uses the state.",
            "State that is set again first, already has that value, or is used only under the same "
            "predicate, and register loads.",
        ),
    ),
    "Query memory": (
        Rule(
            "QUERY-ALIGN",
            "Counter address is misaligned",
            "error",
            "Counters are 64 bits wide, so a dump needs a multiple of 8.",
            "The dummy dump that gfx9 needs before a timestamp.",
        ),
        Rule(
            "QUERY-OLD-EVENT",
            "ZPASS_DONE on gfx11 or later",
            "error",
            "From gfx11 on, event 0x15 is WAIT_SYNC and dumps no counters, so the query gets no result.",
            "Event 0x39 and EVENT_WRITE_ZPASS, and a chip that may be older.",
        ),
        Rule(
            "QUERY-OVERLAP",
            "Query slots overlap",
            "error",
            "A dump for one slot overwrites counters of another before they are read. A slot takes 16 bytes "
            "for each depth block.",
            "Reuse of the same slot, reuse after the read, and a guessed number of blocks.",
        ),
        Rule(
            "QUERY-NO-END",
            "Query never ends",
            "error if the end counters are known not to be valid, otherwise warning",
            "A waiting predicate reads a slot that has a begin and no end: the end was skipped, comes later, "
            "or went to another address.",
            "A slot that the capture never touches, a no-wait predicate, and a gap that could hold the end.",
        ),
        Rule(
            "QUERY-DEAD-BLOCK",
            "Waits for a disabled block",
            "error for WAIT_REG_MEM, warning for a predicate",
            "A disabled depth block keeps its place in a slot and never writes, "
            "so its valid bit stays clear.",
            "Valid bits that were set beforehand, and memory that was not captured.",
        ),
        Rule(
            "QUERY-STALE",
            "Slot reused without a reset",
            "warning",
            "Valid bits from the slot's last use are still set, so the predicate can take the old result for "
            "the new one.",
            "A reset, a dispatch or a submit boundary in between, and an end-of-pipe wait before the read.",
        ),
        Rule(
            "QUERY-PENDING",
            "Result may not have arrived",
            "note",
            "A no-wait predicate draws if its result is not in yet. That is what the hint is for.",
            "BOOL predicates, where the hint has no effect.",
        ),
        Rule(
            "QUERY-SNAPSHOT",
            "Dumped memory contradicts the stream",
            "warning",
            "In memory dumped after the run, a block that the stream wrote has no valid bit, or its end is "
            "below its begin.",
            "Disabled blocks, dumps that the GPU may not have reached, "
            "and slots that a later packet or dispatch may have reset.",
        ),
        Rule(
            "QUERY-COUNT-OFF",
            "Counting is off for the whole query",
            "warning",
            "DB_COUNT_CONTROL has counting off for every draw of a query that a predicate reads, so the "
            'result is always "not visible".',
            "A query with no draws or with some counted, and a capture that never sets the register.",
        ),
        Rule(
            "QUERY-INEXACT",
            "Counts are not exact",
            "note",
            'PERFECT_ZPASS_COUNTS is off, so a query can report "visible" although no sample passed. '
            "It is said once, at the first such query.",
        ),
    ),
    "Ordering": (
        Rule(
            "SYNC-PFP",
            "Read ahead of the write",
            "warning, or a note if a barrier in between may run",
            "The prefetch parser (PFP) reads predicates and COND_EXEC words, and it runs ahead of the micro "
            "engine (ME), which wrote this one.",
            "Writes by PFP, writes that PFP_SYNC_ME or a wait on PFP follows, and compute queues.",
        ),
        Rule(
            "SYNC-SHADER",
            "Read before the shader has finished",
            "warning, or a note if the write is not declared, a barrier in between may run, or only "
            "gfx12's write-back is missing",
            "A shader's write needs a wait for the shader, on gfx6-8 an L2 write-back, and PFP_SYNC_ME "
            "before the read. In a script, NO_HAZARD_TRACKING leaves these to you.",
            "Values that the CPU or a packet wrote last, and draws that are not declared to write the word.",
        ),
        Rule(
            "SYNC-WRITES",
            "Two writes in no order",
            "warning, or a note if a barrier in between may run",
            "Two engines write one word with nothing to order them, so a later read can find the earlier "
            "value.",
            "Two writes by one engine, and an end-of-pipe write after any other.",
        ),
        Rule(
            "SYNC-QUEUE",
            "Read and write on two queues in no order",
            "warning",
            "Two submits run side by side, and no wait orders one's write against the other's read.",
            "Submits that never wait for each other, which are taken to run in the listed order.",
        ),
        Rule(
            "GPU-STOPPED",
            "The GPU stopped",
            "error, or a warning if only dumped memory or a recorder's timeout shows it",
            "The capture shows that a queue never finished: by trace points, a devcoredump, a kernel log, "
            "a recording, or a fence that is missing from dumped memory.",
            "A running ring, a submit that was in flight when its program ended, and a word that the CPU or "
            "a shader may have changed.",
        ),
        Rule(
            "WAIT-NEVER",
            "Wait never ends",
            "error, or a warning if the wait may not run, may still see an older value that passes, "
            "depends on the order of two writes, or follows an unknown opcode",
            "A packet in an IB waits on a word or a query whose contents are known, and they fail its test. "
            "No queue of the capture can write a value that passes. This assumes that the CPU does not.",
            "Unknown memory, registers, waits in the ring, and a PS4's flip labels.",
        ),
        Rule(
            "GFX9-EOP",
            "Timestamp without a counter dump",
            "warning, or a note if the chip is guessed",
            "gfx9 can hang on a RELEASE_MEM timestamp unless a counter dump comes directly before it.",
            "The ring, compute queues, CS_DONE and PS_DONE.",
        ),
    ),
    "Levels, queues and framing": (
        Rule(
            "QUEUE-GFX-ONLY",
            "Graphics packet on a compute queue",
            "error, or a warning for SET_PREDICATION on a console",
            "A compute queue cannot run a draw or an occlusion counter dump, nor from gfx7 on "
            "SET_PREDICATION or PFP_SYNC_ME.",
            "The compute bit in a header, which does not change the queue.",
        ),
        Rule(
            "QUEUE-CONSTANT",
            "Constant engine packet in another buffer",
            "warning",
            "WRITE_CONST_RAM and its relatives in a draw buffer show that the two buffers were mixed up.",
            "The packets by which the two engines wait for each other, and a buffer whose engine is not "
            "known.",
        ),
        Rule(
            "IB-DEPTH",
            "Call from an IB2",
            "error",
            "There is no level below IB2, and the call hangs.",
            "Chains, and a lone buffer whose level is not known.",
        ),
        Rule(
            "IB2-OCCLUSION-QUERY",
            "OCCLUSION_QUERY in an IB2",
            "warning",
            "This packet is reported to hang in a nested IB.",
            "The same packet in IB1, and counter dumps in an IB2.",
        ),
        Rule(
            "IB2-INDIRECT-DRAW",
            "Indirect draw in an IB2",
            "warning, or a note for a single draw from RADV before 23.2, which always sent those",
            "RADV states that this hangs gfx6 and gfx7.",
            "gfx8 and later, consoles, a guessed chip, and direct draws.",
        ),
        Rule(
            "IB2-COMPUTE",
            "IB2 on a compute queue",
            "warning",
            "A Radeon's compute queue has no level below IB1.",
            "Chains, calls from the ring, and consoles.",
        ),
        Rule(
            "IB-NULL",
            "Call to address 0",
            "error, or a warning if its size is 0 too",
            "A call or a chain was never given its target.",
            "A capture that holds packets at address 0.",
        ),
        Rule(
            "IB-GENERATED",
            "IB may be written by a dispatch",
            "note",
            "A dispatch was handed the IB's address and waited for, so what the IB does is unknown.",
            "A dispatch whose writes are stated, or that nothing waits for.",
        ),
        Rule(
            "IB-AFTER-CHAIN",
            "Packets after a chain",
            "warning",
            "A chain does not return, so the rest of its buffer never runs.",
            "Padding, and a chain that is predicated or under COND_EXEC.",
        ),
        Rule(
            "IB-LOOP",
            "Chain loops",
            "warning",
            "A chain returns to a buffer that it came through. The run stops there.",
            "One IB2 that is called many times.",
        ),
        Rule(
            "IB-OVERWRITTEN",
            "IB was cleared or reused",
            "note",
            "An IB that a ring calls starts with no packet, or has zeros in place of one. "
            "Its memory was given up before the dump was made, which is no fault.",
        ),
        Rule(
            "IB-MISSING",
            "IB was not captured",
            "note",
            "The predicate is unknown after a buffer that is not in the capture. "
            "This is usual for a ring dump.",
        ),
        Rule(
            "COND-LAYOUT",
            "COND_EXEC has the wrong layout",
            "error",
            "The packet is 4 dwords long on gfx6, and 5 from gfx7 on.",
            "Either length on a console or a guessed chip.",
        ),
        Rule(
            "COND-SPLIT",
            "COND_EXEC count is wrong",
            "error, or a warning if it ends past the buffer",
            "The dwords that a COND_EXEC skips end inside a packet, so the rest of it is read as headers.",
            "Nested ranges, gaps, and everything in the ring.",
        ),
        Rule(
            "PKT-TRUNCATED",
            "Packet is cut off",
            "error, or a note where the capture states no size",
            "A packet runs past the end of its buffer.",
            "A packet that wraps around the ring.",
        ),
        Rule(
            "PKT-BAD-HEADER",
            "Not a packet",
            "error",
            "A type-1 header stands where a packet should start. "
            "The count of the one before is the usual cause.",
            "Type 0, type 2, unused space, the start of a paste, "
            "and memory that may have been reused since it ran.",
        ),
        Rule(
            "PKT-TYPE0",
            "Type-0 header",
            "warning, or a note at the start of a paste or after a gap",
            "No open driver and no PS4 title sends type 0, so the packet boundaries have probably been lost.",
            "Xbox One, whose firmware is not known, and a buffer's unused end.",
        ),
        Rule(
            "MEM-UNMAPPED",
            "Address is in no buffer",
            "error",
            "A predicate or dump address lies outside the submit's buffer list, or Mesa marked it invalid or "
            "freed.",
            "Captures with no buffer list, and CLEAR.",
        ),
    ),
    "D3D11.X scripts": (
        Rule(
            "LIST-AT-RING",
            "Command list runs at ring level",
            "note",
            "A list that uses a predication buffer is called from the ring. That is allowed, and costs time.",
        ),
        Rule(
            "BUFFER-RELEASED",
            "Predication buffer released too soon",
            "warning, or a note where code that the script leaves out may wait",
            "SetPredicationBuffer holds no reference, and queued work still reads the buffer. Present, "
            "Flush, InsertWaitUntilIdle and a single GetData do not show that the GPU has finished.",
            "A release once the CPU has waited for a later query or fence, or mapped a later copy for "
            "reading; and the objects that SetPredication holds.",
        ),
        Rule(
            "PRED-LEFT-ON",
            "Predicate outlives Present",
            "warning",
            "A predicate is still set at Present, and governs work of a later frame.",
            "A predicate that is turned off or set again before the next frame's work, and a new predicate "
            "on an earlier frame's query.",
        ),
        Rule(
            "QUERY-RESET",
            "ResetQuery inside an open query",
            "warning",
            "The occlusion counters are zeroed between a query's begin and its end, so the difference is "
            "not the samples that its draws passed.",
            "A reset before the begin or after the end, and one inside a stream-out query.",
        ),
        Rule(
            "SYNC-FENCE",
            "No fence between a write and a read",
            "warning, or note if the write is not stated",
            "A predicate's data is written by another queue, or through a NO_OVERWRITE map, and nothing "
            "orders that write against the read.",
            "A fence that the other context waits on; a loop on GetData or IsFencePending; a write to "
            "another word, or of a value that gives the same verdict.",
        ),
        Rule(
            "BUFFER-RANGE",
            "Past the end of the buffer",
            "warning",
            "A query or predicate does not fit in its buffer. An occlusion slot takes 64 bytes on Xbox One "
            "and 128 on Xbox One X.",
            "A buffer with no declared size.",
        ),
    ),
    "The capture file": (
        Rule(
            "INPUT-STRAY",
            "Input names no work",
            "warning",
            "An entry of `inputs` names a packet, element or run that is not work, or gives samples to a "
            "dispatch. Some other work lacks that entry, so `complete` is not trusted.",
            "Work on a way that a conditional IB did not take, and elements past a count in memory.",
        ),
        Rule(
            "CAPTURE-KEY",
            "Key is nearly one of the format's",
            "warning",
            "A key of capture.json looks like a misspelt or misplaced one, such as `sample` for `samples`. "
            "It is ignored, and `complete` is not trusted.",
            "Keys of your own that resemble none of the format's.",
        ),
    ),
    "What could not be checked": (
        Rule(
            "PKT-UNKNOWN",
            "Unknown opcode",
            "note",
            "The packet is stepped over by its count. Consoles have opcodes of their own.",
        ),
        Rule(
            "PKT-UNREADABLE",
            "Packet cannot be read",
            "note",
            "The packet is too short for its opcode, or the dwords that say what it does were not captured.",
        ),
        Rule(
            "CAPTURE-GAP",
            "Packets are missing",
            "note",
            "A stretch of the stream was not captured or cannot be framed, "
            "so the predicate is unknown after it.",
        ),
        Rule(
            "RING-COND-EXEC",
            "Kernel's COND_EXEC taken to run",
            "note",
            "The kernel wraps each job in a COND_EXEC on a word that is normally 1.",
        ),
        Rule(
            "DRAW-LIMIT",
            "Multi-draw is listed in part",
            "note",
            "A multi-draw may have more elements than are listed. The rest count as unknown draws.",
        ),
        Rule(
            "RUN-CUT-SHORT",
            "Run was cut short",
            "warning",
            "The stream asks for more steps than a run allows. Nothing after this point was checked.",
        ),
    ),
}

RULES = {rule.id: rule for rules in FAMILIES.values() for rule in rules}
