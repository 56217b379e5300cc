"""Write the .pdcap files of sample_captures/ from the recorded cases in tests/data/, and the hang."""

from dataclasses import replace
from pathlib import Path

from hang_sample import hang_sample

from preddbg.capture.foreign import Foreign
from preddbg.formats.native import read_native, write_pdcap

ROOT = Path(__file__).resolve().parents[1]

# Each sample's case, and what to look at in it.
SAMPLES = {
    "occlusion-query": (
        "cases/bonaire-gl-occlusion",
        "Step through a query and watch four DBs write their begin and end counts, then decide a draw.",
    ),
    "disabled-dbs": (
        "cases/polaris10_rb6-gl-occlusion",
        "DB1 and DB7 are disabled. They keep their place in each slot, with valid bits set by the driver.",
    ),
    "sixteen-dbs": (
        "cases/navi21-gl-cascade",
        "A skipped draw adds no samples to the query round it, so one hidden object hides the next.",
    ),
    "stream-out-overflow": (
        "cases/bonaire-gl-overflow_any",
        "Four continued predicates test four streams. Find the one that needed more than it wrote.",
    ),
    "buffer-predicate-in-ib2": (
        "cases/bonaire-vk-secondary",
        "Step into an IB2, where a 32-bit word is copied to scratch memory and tested as 64 bits.",
    ),
    "missing-barrier": (
        "cases/bonaire-vk-shader_nobarrier",
        "A compute shader writes the predicates and no barrier follows, so the draws race with it.",
    ),
    "no-wait-race": (
        "cases/bonaire-gl-nowait",
        "Compare no-wait predicates on finished queries with those set straight after their query.",
    ),
    "predicated-fill": (
        "disputed/polaris10-vk-fill_under_predicate",
        "A driver bug: a fill that should always run has the predicate bit, so two draws swap verdicts.",
    ),
    "recorded-frames": (
        "recordings/polaris10-gl-frames",
        "Six frames of 20 objects, recorded from OpenGL on a fake GPU. DB memory shows each one's counters.",
    ),
    "recorded-vulkan-queries": (
        "recordings/navi21-vk-query",
        "A shader copies query results to predicate words. Recorded on a fake GPU, with no count typed.",
    ),
}

if __name__ == "__main__":
    for name, (case, about) in SAMPLES.items():
        capture = read_native(ROOT / "tests" / "data" / f"{case}.pdcap")
        write_pdcap(
            replace(capture, about=about, foreign=Foreign()), ROOT / "sample_captures" / f"{name}.pdcap"
        )
    write_pdcap(hang_sample(), ROOT / "sample_captures" / "gpu-hang.pdcap")
