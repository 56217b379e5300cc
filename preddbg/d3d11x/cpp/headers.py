"""The constants and structs that the D3D11 and D3D11.X headers would give a script."""

from preddbg.d3d11x.cpp.values import (
    FLOAT,
    INT,
    OPAQUE,
    UINT,
    Flags,
    Int,
    Type,
    Value,
    array_type,
    integer_type,
    pointer_type,
    struct_type,
)

FROM_QUERY = "D3D11X_SET_PREDICATION_FROM_QUERY_"
SKIP_IF_VISIBLE = "SKIP_IF_VISIBLE"
SKIP_IF_INVISIBLE = "SKIP_IF_INVISIBLE"
WAIT_IF_PENDING = "HINT_WAIT_IF_PENDING"
FROM_BUFFER = "D3D11X_SET_PREDICATION_BUFFER_"
NO_HAZARD_TRACKING = "NO_HAZARD_TRACKING"
COUNT = "D3D11X_QUERY_CONFIG_OCCLUSION_COUNT_"
DEPTH_PASS = "DEPTH_PASS"

FLAG_FAMILIES = {
    FROM_QUERY: (SKIP_IF_VISIBLE, SKIP_IF_INVISIBLE, WAIT_IF_PENDING),
    FROM_BUFFER: (NO_HAZARD_TRACKING,),
    COUNT: (DEPTH_PASS,),
}
FLAG_NAMES = frozenset(prefix + name for prefix, names in FLAG_FAMILIES.items() for name in names)

# In the order of D3D11_QUERY.
QUERY_TYPES = tuple(
    f"D3D11_QUERY_{name}"
    for name in (
        *("EVENT", "OCCLUSION", "TIMESTAMP", "TIMESTAMP_DISJOINT", "PIPELINE_STATISTICS"),
        *("OCCLUSION_PREDICATE", "SO_STATISTICS", "SO_OVERFLOW_PREDICATE"),
        *(f"SO_{kind}_STREAM{n}" for n in range(4) for kind in ("STATISTICS", "OVERFLOW_PREDICATE")),
    )
)
PREDICATE_HINT = 1
MAP_READ = 1
MAP_NO_OVERWRITE = 5
USAGE_DEFAULT = 0  # the only usage that lets a shader write
BIND_UNORDERED_ACCESS = 0x80
_USAGES = ("DEFAULT", "IMMUTABLE", "DYNAMIC", "STAGING")
_BINDINGS = (
    *("VERTEX_BUFFER", "INDEX_BUFFER", "CONSTANT_BUFFER", "SHADER_RESOURCE"),
    *("STREAM_OUTPUT", "RENDER_TARGET", "DEPTH_STENCIL", "UNORDERED_ACCESS"),
)

# All but PFP_SYNC_ME are the event dword of EVENT_WRITE.
PFP_SYNC_ME_EVENT = 0x80000001
PIPELINED_EVENTS = {
    f"D3D11X_GPU_PIPELINED_EVENT_{name}": value
    for name, value in {
        "CS_PARTIAL_FLUSH": 0x407,
        "VS_PARTIAL_FLUSH": 0x40F,
        "PS_PARTIAL_FLUSH": 0x410,
        "STREAMOUT_FLUSH": 0x1F,
        "DB_CACHE_FLUSH_AND_INV": 0x2A,
        "FLUSH_AND_INV_DB_META": 0x2C,
        "FLUSH_AND_INV_CB_META": 0x2E,
        "FLUSH_AND_INV_CB_PIXEL_DATA": 0x31,
        "PFP_SYNC_ME": PFP_SYNC_ME_EVENT,
    }.items()
}

_MAP_TYPES = ("READ", "WRITE", "READ_WRITE", "WRITE_DISCARD", "WRITE_NO_OVERWRITE")
CONSTANTS: dict[str, Value] = {
    **{name: Flags(frozenset([name])) for name in FLAG_NAMES},
    **{name: Int(value) for value, name in enumerate(QUERY_TYPES)},
    **{name: UINT.of(value) for name, value in PIPELINED_EVENTS.items()},
    **{f"D3D11_MAP_{name}": Int(value) for value, name in enumerate(_MAP_TYPES, MAP_READ)},
    **{f"D3D11_USAGE_{name}": Int(value) for value, name in enumerate(_USAGES)},
    **{f"D3D11_BIND_{name}": Int(1 << bit) for bit, name in enumerate(_BINDINGS)},
    "D3D11_QUERY_MISC_PREDICATEHINT": Int(PREDICATE_HINT),
    "S_OK": Int(0),
    "S_FALSE": Int(1),
    "E_FAIL": INT.of(0x80004005),
    "UINT_MAX": UINT.of(-1),
    "UINT32_MAX": UINT.of(-1),
}


def _words(names: str) -> dict[str, Type]:
    return dict.fromkeys(names.split(), integer_type(UINT))


COUNTERS = 4
COUNTER = struct_type("", _words("EnableEvenTargets EnableOddTargets Flags"))
# The real layout is not published. Fields are taken in the order in which the reference sets them.
OCCLUSION_CONFIG = Type(
    "D3D11X_QUERY_CONFIG_OCCLUSION",
    fields=_words("Samples DisableOptimizationsForCountAccuracy")
    | {"Counter": array_type(COUNTER, COUNTERS)},
)
_DATA = pointer_type(OPAQUE)
STRUCTS = {
    kind.name: kind
    for kind in (
        OCCLUSION_CONFIG,
        struct_type("D3D11_QUERY_DESC", _words("Query MiscFlags")),
        struct_type("D3D11_BOX", _words("left top front right bottom back")),
        struct_type(
            "D3D11_BUFFER_DESC",
            _words("ByteWidth Usage BindFlags CPUAccessFlags MiscFlags StructureByteStride"),
        ),
        struct_type("D3D11_SUBRESOURCE_DATA", {"pSysMem": _DATA} | _words("SysMemPitch SysMemSlicePitch")),
        struct_type("D3D11_MAPPED_SUBRESOURCE", {"pData": _DATA} | _words("RowPitch DepthPitch")),
        *(
            struct_type(f"XM{kind}{count}", dict.fromkeys("xyzw"[:count], element))
            for kind, element in (("FLOAT", FLOAT), ("UINT", integer_type(UINT)), ("INT", integer_type(INT)))
            for count in (2, 3, 4)
        ),
        struct_type("XMFLOAT4X4", {"m": array_type(array_type(FLOAT, 4), 4)}),
        # The helper classes, with fields in the order of their constructors' arguments.
        struct_type("CD3D11_QUERY_DESC", _words("Query MiscFlags")),
        struct_type("CD3D11_BOX", _words("left top front right bottom back")),
        struct_type(
            "CD3D11_BUFFER_DESC",
            _words("ByteWidth BindFlags Usage CPUAccessFlags MiscFlags StructureByteStride"),
        ),
    )
}
