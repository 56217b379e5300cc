"""Captures that the debugger's tests share."""

from dataclasses import replace

from preddbg import Debugger
from tests import streams as s

INNER = [s.draw(), s.draw_if()]

# Step: 0 implied call, 1 count control, 2 begin, 3 draw 1, 4 end, 5 predicate, 6 call, 7 draw 2, 8 draw 3,
# 9 call, 10 draw 4, 11 draw 5, 12 clear, 13 write, 14 draws 6 to 8, 15 count control.
FRAME = [
    s.COUNT_ON,
    *s.query(s.draw(0)),
    s.IF_Q,
    s.call(s.IB2, INNER),
    s.call(s.IB2, INNER),
    s.CLEAR,
    s.write(s.P, 7),
    s.multi_draw(3),
    s.COUNT_OFF,
]

_FLAG = "D3D11X_SET_PREDICATION_FROM_QUERY_"
SCRIPT = """\
// @buffer pQuery size=256 zeroed
// @buffer pFlag = 1
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 0, 256);
pCtx->Draw(36, 0); // @samples 5
pCtx->WriteQuery(D3D11_QUERY_OCCLUSION, 0, 0, pQuery, 8, 256);
pCtx->SetPredicationFromQuery(D3D11_QUERY_OCCLUSION, pQuery, 0, FLAGS);
pCtx->Draw(900, 0);
pCtx->SetPredicationBuffer(pFlag, 0, 0);
pCtx->Draw(3, 0);
""".replace("FLAGS", f"{_FLAG}SKIP_IF_INVISIBLE | {_FLAG}HINT_WAIT_IF_PENDING")


def frame():
    return Debugger(s.capture(FRAME, s.zeros(s.Q), s.placed(s.IB2, INNER)))


def script(text=SCRIPT):
    return Debugger.from_text(text, "frame.cpp")


def moved(stream, *memory, address):
    """A capture of a stream at another address."""
    inputs = s.inputs_of(stream, address)
    return replace(s.capture(stream), submits=(s.submit(stream, *memory, address=address),), inputs=inputs)


def verdicts(debugger):
    return s.outcomes(debugger.trace)


def stops(debugger, backwards=False):
    """The steps at which running stops, from one end of the capture to the other."""
    debugger.go_to_step(len(debugger.trace.steps) - 1 if backwards else 0)
    found = []
    while (stop := debugger.run(backwards)).breakpoint:
        found.append(stop.cursor.step)
    return found
