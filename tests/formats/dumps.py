"""Write streams in each text form, after the grammars of the tools, and get dwords back out of a Capture."""

import struct

from hypothesis import strategies as st

from preddbg.formats.load import ReadOptions, read_files, read_text
from tests.streams import packet

# Draw only if the query at 0x100001000 saw samples, in the gfx9 layout.
PREDICATE = [0xC0022000, 0x00010100, 0x00001000, 0x00000001]
DRAW = [0xC0012D01, 0x00000003, 0x00000002]
FRAGMENT = PREDICATE + DRAW
PAD = 0xFFFF1000
FENCE = [0xC0064900, 0x00238514, 0x22000000, 0x400000, 0, 7, 0, 0]


def call(address, size, *, vmid=0, chain=False):
    return packet(0x3F, address & 0xFFFFFFFF, address >> 32, size | chain << 20 | vmid << 24)


def binary(words):
    return struct.pack(f"<{len(words)}I", *words)


def flat(packets):
    return [word for each in packets for word in each]


_DWORD = st.one_of(
    st.integers(0, 0xFFFFFFFF), st.sampled_from([0, 1, 0x61626364, 0x31323334, 0x307B3D20, 0xC0012D00])
)
_PACKET = st.builds(
    lambda opcode, body: packet(opcode, *body),
    st.sampled_from([0x10, 0x20, 0x2D, 0x37, 0x46, 0x69, 0x76]),
    st.lists(_DWORD, min_size=1, max_size=9),
)
STREAMS = st.lists(_PACKET, min_size=2, max_size=12)


def open_text(text, **options):
    return read_text(text, "paste", ReadOptions(**options))


def open_bytes(folder, data, name="dump", **options):
    (folder / name).write_bytes(data)
    return read_files([folder / name], ReadOptions(**options))


def region_words(region):
    words = list(struct.unpack(f"<{region.size_dwords}I", region.data))
    for start, end in region.unknown:
        words[start:end] = [None] * (end - start)
    return words


def words_at(capture, address, size=None):
    regions = [region for submit in capture.submits for region in submit.memory]
    region = next(region for region in reversed(regions) if region.address <= address < region.end)
    return region_words(region)[(address - region.address) // 4 :][:size]


def buffer_words(capture):
    """Give the dwords of each buffer, in run order."""
    buffers = [buffer for submit in capture.submits for buffer in submit.buffers]
    return [words_at(capture, buffer.address, buffer.size_dwords) for buffer in buffers]


def said(capture):
    return " ".join([*capture.report.read, *capture.report.guessed, *capture.report.missing])


def mesa_lines(packets, indent=""):
    return "".join(
        f"{indent}{each[0]:08x} SOME_PACKET{'(predicated)' * (each[0] & 1)}:\n"
        + "".join(f"{indent}{word:08x}         VALUE <- {word}\n{' ' * 30}FIELD = 1\n" for word in each[1:])
        for each in packets
    )


def mesa_section(name, body, suffix=""):
    return f"{'-' * 18} {name} begin{suffix} {'-' * 18}\n{body}{'-' * 19} {name} end{suffix} {'-' * 19}\n\n"


def umr_block(packets, vmid=2, address=0x100020000, caller="0x0@0x0"):
    lines = [f"Decoding IB at {vmid:#x}@{address:#x} from {caller} of {len(flat(packets))} words (type 4)"]
    for each in packets:
        for index, word in enumerate(each):
            opcode = (
                f"Opcode {word >> 8 & 255:#04x} [PKT3_X] ({len(each) - 1} words, type: 3, hdr: {word:#x})"
            )
            place = f"[{vmid:#x}@{address:#010x} + {4 * (len(lines) - 1):#06x}]"
            lines.append(f"{place}\t[        {word:#010x}]\t{f'|---> VALUE={word}' if index else opcode}")
    return "\n".join([*lines, "Done decoding IB", ""])


def umr_classic_ib(words, vmid=5, address=0x101FF7000):
    lines = [f"Dumping IB at (gfxhub) VMID:{vmid} {address:#x} of {len(words)} words from ring[3]"]
    lines += (
        f"IB[{vmid}@{address:#x} + 0x{4 * at:<4x}] = {word:#010x} ... text" for at, word in enumerate(words)
    )
    return "\n".join([*lines, "End of IB", ""])


def pal_section(words, title="Universal Queue - DE"):
    return f"# {title} Command length = {len(words)}\n" + "".join(f"{word:#010x}\n" for word in words)


def devcoredump_ring(name, words, rptr, wptr):
    return (
        f"ring name: {name}\nRptr: {rptr:#x} Wptr: {wptr:#x} RB mask: {len(words) - 1:x}\n"
        f"Ring size in dwords: {len(words)}\nRing contents\nOffset \t Value\n"
    ) + "".join(f"{4 * at:#x} \t {word:#x}\n" for at, word in enumerate(words))


def devcoredump_ib(words, address=0x200000):
    return f"IB #0 {address:#x} {len(words)} dw\n" + "".join(f"{word:#010x}\n" for word in words)


def _groups(row, width, order="little"):
    return [
        f"{int.from_bytes(row[at : at + width], order):0{2 * width}x}" for at in range(0, len(row), width)
    ]


def _ascii(row):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)


def _rows(write, row_bytes=16, last=None):
    """`last` prints the closing length of od and hexdump, which also fold repeated rows into a star."""

    def form(words):
        data, lines = binary(words), []
        for at in range(0, len(data), row_bytes):
            row = data[at : at + row_bytes]
            if not (last and at and row == data[at - row_bytes : at]):
                lines.append(write(at, row))
            elif lines[-1] != "*":
                lines.append("*")
        return "\n".join([*lines, *([last(len(data))] if last else []), ""])

    return form


def _bytes_in_halves(row, middle):
    return middle.join(filter(None, [" ".join(_groups(row[:8], 1)), " ".join(_groups(row[8:], 1))]))


def _windbg(at):
    return f"00000001`{0x20000 + at:08x}"


def _spaced(row, width, order="little"):
    return " ".join(_groups(row, width, order))


HEX_FORMS = {
    "one a line": _rows(lambda at, row: _spaced(row, 4), 4),
    "plain": _rows(lambda at, row: _spaced(row, 4)),
    "commas": lambda words: ", ".join(f"0x{word:X}" for word in words),
    "python list": lambda words: "[" + ", ".join(hex(word) for word in words) + "]",
    "indexed": lambda words: "".join(f"ib[{at}]={word:#010x}\n" for at, word in enumerate(words)),
    "numbered": lambda words: "".join(f"{at:04}: {word:08x}\n" for at, word in enumerate(words)),
    "va labels": _rows(lambda at, row: f"va {0x400000000 + at:#x}: {_spaced(row, 4)}"),
    "c array": lambda words: (
        "static const uint32_t ib[] = { // 12\n"
        + "".join(f"    {word if word < 9999 else hex(word)}u, /* 7, */\n" for word in words)
        + "};\n"
    ),
    "xxd -i": lambda words: (
        "unsigned char ib_bin[] = {\n  "
        + ", ".join(f"{byte:#04x}" for byte in binary(words))
        + f"\n}};\nunsigned int ib_bin_len = {4 * len(words)};\n"
    ),
    "xxd": _rows(lambda at, row: f"{at:08x}: {_spaced(row, 2, 'big'):39}  {_ascii(row)}"),
    "radare2": _rows(lambda at, row: f"{at:#010x}  {_spaced(row, 2, 'big'):39}  {_ascii(row)}"),
    "xxd -e": _rows(lambda at, row: f"{at:08x}: {_spaced(row, 4):35}  {_ascii(row)}"),
    "xxd -g4": _rows(lambda at, row: f"{at:08x}: {_spaced(row, 4, 'big'):35}  {_ascii(row)}"),
    "xxd -p": _rows(lambda at, row: row.hex(), 30),
    "hexdump -C": _rows(
        lambda at, row: f"{at:08x}  {_bytes_in_halves(row, '  '):48}  |{_ascii(row)}|", last="{:08x}".format
    ),
    "hexdump": _rows(lambda at, row: f"{at:07x} {_spaced(row, 2):39}", last="{:07x}".format),
    "od": _rows(lambda at, row: f"{at:07o} {_spaced(row, 4)}", last="{:07o}".format),
    "od -Ax": _rows(lambda at, row: f"{at:06x} {_spaced(row, 4)}", last="{:06x}".format),
    "gdb": _rows(lambda at, row: f"{0x7FFE1000 + at:#x} <ib+{at}>:\t0x" + "\t0x".join(_groups(row, 4))),
    "windbg dd": _rows(lambda at, row: f"{_windbg(at)}  {_spaced(row, 4)}"),
    "windbg dd 32": _rows(lambda at, row: f"{0x20000 + at:08x}  {_spaced(row, 4)}"),
    "windbg dc": _rows(lambda at, row: f"{_windbg(at)}  {_spaced(row, 4):35}  {_ascii(row)}"),
    "windbg db": _rows(lambda at, row: f"{_windbg(at)}  {_bytes_in_halves(row, '-'):47}  {_ascii(row)}"),
    "visual studio": _rows(
        lambda at, row: f"0x{0x100020000 + at:016X}  {_spaced(row, 4)}  {_ascii(row)}À", 20
    ),
    "visual studio bytes": _rows(
        lambda at, row: f"0x{0x100020000 + at:016X}  {_spaced(row, 1)}  {_ascii(row)}", 11
    ),
}

# These need an even number of dwords.
QWORD_FORMS = {
    "gdb x/gx": _rows(lambda at, row: f"{0x7FFE1000 + at:#x}:\t0x" + "\t0x".join(_groups(row, 8))),
    "windbg dq": _rows(
        lambda at, row: f"{_windbg(at)}  " + " ".join(f"{each[:8]}`{each[8:]}" for each in _groups(row, 8))
    ),
    "visual studio qwords": _rows(
        lambda at, row: f"0x{0x100020000 + at:016X}  {_spaced(row, 8)}  {_ascii(row)}"
    ),
    "od -t x8": _rows(lambda at, row: f"{at:07o} {_spaced(row, 8)}", last="{:07o}".format),
    "plain qwords": _rows(lambda at, row: _spaced(row, 8)),
}

TEXT_FORMS = {
    "mesa": lambda packets: mesa_section("main IB", mesa_lines(packets), " - GFX"),
    "mesa paste": mesa_lines,
    "umr": umr_block,
    "umr classic": lambda packets: umr_classic_ib(flat(packets)),
    "pal": lambda packets: pal_section(flat(packets)),
    "devcoredump": lambda packets: "**** AMDGPU Device Coredump ****\n" + devcoredump_ib(flat(packets)),
    **{name: lambda packets, form=form: form(flat(packets)) for name, form in HEX_FORMS.items()},
}
