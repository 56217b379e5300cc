"""Write docs/findings.md from the table of rules."""

import textwrap
from pathlib import Path

from preddbg.analysis.rules.report import MAX_LISTED
from preddbg.analysis.rules.table import FAMILIES, Rule

PAGE = Path(__file__).resolve().parents[1] / "docs" / "findings.md"

INTRODUCTION = f"""\
<!-- Written by scripts/build_findings_doc.py from preddbg/analysis/rules/table.py. -->
# Findings

preddbg checks each capture against the rules on this page. A finding says what is wrong, where, and what to
change. Findings in a script are reported by source line. Many have a [fix](fixing.md#fixes) that preddbg
can try and prove.

```
preddbg check frame.pdcap culling.cpp
preddbg check --ignore SYNC-PFP --json frame.pdcap
```

`--ignore ID` leaves out a rule: repeat it, or separate ids with commas. Each rule shows its first three
places, and with `--all` up to {MAX_LISTED} for each severity. The rest are counted. Each file is checked
on its own, so to check a ring together with its IBs, name their folder. [The command line](command-line.md)
has the JSON and the exit status.

| Severity | Means |
|---|---|
| error | Provable from the capture and a known chip. |
| warning | Probably wrong, or wrong under an assumption that the rule states. |
| note | Explains something. It does not count as a fault. |

Missing data is never a fault. A rule stays silent where it needs memory, a block mask, a queue or packets
that the capture lacks, and gives at most a note where it depends on a guessed chip. `--chip` and `--memory`
let more rules run. Packets behind a certain hang never run, so mend the hang and check again. Hardware
behaviour is inferred from what Mesa and AMD's PAL do to avoid it.

## Where a driver is at fault

radeonsi (Mesa 22.3.6) presets the valid bits of disabled blocks at a stride of 16 bytes for each block, but
its result blocks are 16 bytes longer than that. From a buffer's second result block on, the marks can miss,
and QUERY-DEAD-BLOCK reports it. `tests/data/disputed/bonaire_rb3-gl-suspended.pdcap` shows this.
"""


def _section(rule: Rule) -> str:
    paragraphs = [f"**{rule.title}.** {rule.severity[0].upper()}{rule.severity[1:]}.", rule.meaning]
    if rule.spared:
        paragraphs.append(f"*Not flagged:* {rule.spared}")
    wrapped = (textwrap.fill(each, 110, break_on_hyphens=False) for each in paragraphs)
    return "\n\n".join([f"### {rule.id}", *wrapped]) + "\n"


def page() -> str:
    parts = [INTRODUCTION]
    for family, rules in FAMILIES.items():
        parts += [f"## {family}\n", *map(_section, rules)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
