"""The stack, the loops and the variables at each call."""

import msgspec

from preddbg.formats.native import read_native, write_pdcap
from tests.d3d11x.scripts import DRAW, compiled

SCRIPT = """struct Prop { UINT indices; };
struct Scene {
    Prop m_props[2] = {{30}, {60}};
    UINT m_frame = 0;
    void Paint(ID3D11Buffer* flags) {
        for (const Prop& prop : m_props) {
            UINT unset = Mystery() + m_frame;
            c->Draw(prop.indices, 0);
        }
        ++m_frame;
    }
};
int main() {
    Scene scene;
    for (int frame = 5; frame < 7; ++frame)
        scene.Paint(pFlags);
}"""


def draws(capture):
    return sorted(call.order for call in capture.calls if call.kind)


def test_each_call_has_its_stack_and_variables():
    capture = compiled(SCRIPT)
    inner, outer = capture.script.stack(draws(capture)[-1])
    assert (inner.function, inner.line, outer.function, outer.line) == ("Scene::Paint", 8, "main", 16)
    wanted = {"prop": "m_props[1]", "prop.indices": 60, "unset": "?", "flags": "pFlags", "m_frame": 1}
    assert inner.variables["prop"].endswith(wanted.pop("prop"))
    assert wanted.items() <= inner.variables.items()
    assert outer.variables["frame"] == 6
    assert [capture.script.variable(order, "frame") for order in draws(capture)] == [5, 5, 6, 6]
    assert capture.script.variable(0, "absent") is None


def test_each_call_has_the_turns_of_its_loops():
    capture = compiled(SCRIPT)
    turns = [
        [(each.line, each.turn) for each in capture.script.iterations(order)] for order in draws(capture)
    ]
    assert turns == [[(15, frame), (6, prop)] for frame in (0, 1) for prop in (0, 1)]
    assert str(capture.script.iterations(draws(capture)[2])[0]) == "frame = 6"
    assert str(compiled(f"while (Running()) {DRAW}").script.iterations(1)[0]) == "turn = 0"


def test_a_long_run_is_saved_small(tmp_path):
    capture = compiled(f"const int a = 1, z = 2; for (int i = 0; i < 3000; ++i) {{ int k = a + z; {DRAW} }}")
    write_pdcap(capture, tmp_path / "a.pdcap")
    assert read_native(tmp_path / "a.pdcap").script == capture.script
    assert len(msgspec.json.encode(capture.script)) < 25 * 3000
