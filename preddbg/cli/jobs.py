"""`preddbg jobs`: the jobs of a kernel ring."""

from pathlib import Path

import click

from preddbg.analysis.summaries.jobs import Job, jobs
from preddbg.cli.options import Opening, files_argument, json_option, opening_options
from preddbg.cli.output import print_json_rows


@click.command("jobs")
@files_argument
@json_option
@opening_options
def command(files: tuple[Path, ...], as_json: bool, opening: Opening) -> None:
    """List the jobs of a ring, and how far each has got."""
    found = jobs(opening.analysis(files))
    if as_json:
        print_json_rows("jobs", map(_row, found))
    elif not found:
        print("This capture holds no ring, and so no jobs.")
    else:
        print(f"{'Submit':>6}  {'Step':>7}  {'At byte':<8}  {'State':<7}  VMID  {'Fence':<10}  IBs")
        for job in found:
            offset = None if job.offset_dwords is None else hex(4 * job.offset_dwords)
            ibs = ", ".join(f"{ib.address:#x} ({ib.size_dwords:,} dwords)" for ib in job.ibs)
            place = f"{job.submit:>6}  {job.step:>7}  {_cell(offset):<8}"
            print(f"{place}  {job.state:<7}  {_cell(job.vmid):>4}  {_cell(job.fence):<10}  {ibs}".rstrip())


def _cell(value: int | str | None) -> str:
    return "-" if value is None else str(value)


def _row(job: Job) -> dict[str, object]:
    return {
        "submit": job.submit,
        "step": job.step,
        "offset_bytes": None if job.offset_dwords is None else 4 * job.offset_dwords,
        "state": job.state.value,
        "vmid": job.vmid,
        "fence": job.fence,
        "ibs": [{"step": ib.step, "address": hex(ib.address), "dwords": ib.size_dwords} for ib in job.ibs],
    }
