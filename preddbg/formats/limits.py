"""How much a file may ask of us. Captures come from strangers, so each limit is checked before the work."""

MIB = 1 << 20

MAX_FILE_BYTES = 1024 * MIB
MAX_MEMORY_BYTES = 1024 * MIB  # all regions together; a file counts each time that it is listed
MAX_MANIFEST_BYTES = 400 * MIB
MAX_MANIFEST_RECORDS = 5_000_000  # JSON objects and arrays
MAX_MANIFEST_VALUES = 25_000_000
MAX_SUBMITS = 250_000
MAX_REGIONS = 250_000  # of dumps, and of a version 1 capture that we write: each is a file
MAX_CAPTURE_REGIONS = 2_000_000
MAX_STORE_BYTES = 64 * MIB  # one shader write with a stated value
MAX_DBS = 32
MAX_FOREIGN_BYTES = 256 * MIB  # the other files in a .pdcap, which are held until it is saved

# An archive may unpack to this many times its size, or to the allowance if that is more. Our own files
# always pass: at the level that we write, deflate packs zeros about 230 to 1.
MAX_UNPACK_RATIO = 300
UNPACK_ALLOWANCE_BYTES = 128 * MIB

MAX_DUMP_FILES = 10_000  # opened together, or in one folder or archive
MAX_TEXT_BYTES = 512 * MIB
MAX_TEXT_LINES = 20_000_000
MAX_ARCHIVE_DEPTH = 3  # a gzip in a zip in a zip
MAX_UNPRINTED_DWORDS = 16 * MIB  # that a text only implies: hexdump's `*` rows, umr's holes
