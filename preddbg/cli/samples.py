"""`preddbg samples`: where the bundled samples are."""

import click

from preddbg.formats.samples import samples


@click.command("samples")
@click.option("--about", is_flag=True, help="Say under each what to look at.")
def command(about: bool) -> None:
    """Print the paths of the bundled samples."""
    for sample in samples():
        print(f"{sample.path}\n    {sample.about}" if about else sample.path)
