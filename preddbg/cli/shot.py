"""`preddbg shot`: an annotated figure, with no display."""

from dataclasses import replace
from pathlib import Path

import click

from preddbg.analysis.summaries.story import Subject, subject_at
from preddbg.capture import figure as limits
from preddbg.capture.figure import Figure, Mark, Part, Shape, Theme
from preddbg.cli.options import FILE, Opening, files_argument, json_option, opening_options, whole_number
from preddbg.cli.output import print_json, warn_if_partial
from preddbg.cli.progress import terminal_progress
from preddbg.debugger.debugger import Debugger
from preddbg.debugger.lookup import checked_step, work_index
from preddbg.errors import PreddbgError
from preddbg.plain_text import counted

_MOST_NOTES = 50
_SPELLINGS = {"db": Part.MEMORY, "db-memory": Part.MEMORY}


def _parts(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[Part, ...]:
    names = [
        _SPELLINGS.get(name, name) for value in values for name in value.lower().replace(",", " ").split()
    ]
    for name in names or values:
        if name not in list(Part):
            raise click.BadParameter(f"{name!r} is not one of {', '.join(Part)}")
    if Part.WINDOW in names and set(names) != {Part.WINDOW}:
        raise click.BadParameter("window holds every panel, so it stands alone")
    return tuple(part for part in Part if part in names)


def _notes(_context: click.Context, _parameter: click.Parameter, notes: tuple[str, ...]) -> tuple[str, ...]:
    if len(notes) > _MOST_NOTES or any(len(note) > limits.MAX_TEXT_CHARACTERS for note in notes):
        raise click.BadParameter(
            f"the limit is {_MOST_NOTES} notes of {limits.MAX_TEXT_CHARACTERS:,} characters"
        )
    return tuple(note for note in notes if note.strip())


def _scale(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    scale = float(click.FLOAT(text.lower().removesuffix("x")))
    if not 1 <= scale <= 3:
        raise click.BadParameter(f"{text} is not from 1 to 3")
    return scale


@click.command("shot")
@files_argument
@click.option(
    "-o", "--output", metavar="OUT", type=FILE, required=True, help="A .png, .svg or .pdf to write."
)
@click.option(
    "--draw", type=whole_number, metavar="NUMBER", help="The work to explain, as `draws` numbers it."
)
@click.option("--step", type=whole_number, metavar="STEP", help="The finding, work or packet at this step.")
@click.option(
    "--figure", "number", type=whole_number, metavar="NUMBER", help="A figure that the capture holds, from 1."
)
@click.option(
    "--note", "notes", metavar="TEXT", multiple=True, callback=_notes, help="Text under the title. Repeats."
)
@click.option(
    "--panels", metavar="LIST", multiple=True, callback=_parts, help=f"Any of {', '.join(Part)}, with commas."
)
@click.option(
    "--theme", type=click.Choice([each.value for each in Theme], False), help="The default is light."
)
@click.option("--scale", metavar="1..3", default="2", callback=_scale, show_default=True, help="Of a PNG.")
@click.option(
    "--width",
    type=click.IntRange(limits.LEAST_WIDTH_PIXELS, limits.MOST_WIDTH_PIXELS),
    metavar="PIXELS",
    help=f"Before scaling. The default is {limits.USUAL_WIDTH_PIXELS}.",
)
@json_option
@opening_options
def command(
    files: tuple[Path, ...],
    output: Path,
    draw: int | None,
    step: int | None,
    number: int | None,
    notes: tuple[str, ...],
    panels: tuple[Part, ...],
    theme: str | None,
    scale: float,
    width: int | None,
    as_json: bool,
    opening: Opening,
) -> None:
    """Save an annotated figure of a draw or a finding.

    With neither --draw nor --step, it shows the most telling one. --figure exports one that was kept in the
    editor, with its own panels, theme and width unless those are given.
    """
    if draw is not None and step is not None:
        raise click.UsageError("give --draw or --step, not both")
    if number is not None and (draw, step) != (None, None):
        raise click.UsageError("a saved figure has its own subject, so --figure takes no --draw or --step")
    try:
        from preddbg.ui.figure import export, headless
        from preddbg.ui.figure.material import Material
        from preddbg.ui.figure.scene import Scene
        from preddbg.ui.window import Window
    except ImportError as error:
        raise PreddbgError(f"Qt cannot be loaded: {error}. scripts/run installs what it needs") from error
    with terminal_progress("Reading") as progress:
        debugger = opening.debugger(files, progress)
    opening.say_how_memory_was_read(debugger.capture)
    material = Material(debugger, Window)
    if number is None:
        figure = material.automatic(_subject(debugger, draw, step), Theme.LIGHT)
    else:
        figure = _saved(debugger, number)
    figure = replace(
        figure,
        parts=panels or figure.parts,
        marks=(*figure.marks, *(Mark(Shape.TEXT, text=note) for note in notes)),
        theme=Theme(theme or figure.theme),
        width_pixels=width or figure.width_pixels,
    )
    headless.start_qt()
    scene = Scene(material, figure, scale=scale)
    export.save(scene, output, scale)
    story = scene.sheet.story
    if as_json:
        callouts = [each.text for each in scene.callouts]
        print_json(
            {
                "output": click.format_filename(output),
                "step": story.subject.step,
                "title": story.title,
                "callouts": callouts,
            }
        )
    else:
        click.echo(f"{click.format_filename(output)}: {story.title} (step {story.subject.step})")
    warn_if_partial(debugger.trace)


def _saved(debugger: Debugger, number: int) -> Figure:
    figures = debugger.saved.figures
    if not 1 <= number <= len(figures):
        held = counted(len(figures), "saved figure") if figures else "none. Ctrl+K in the editor keeps one"
        raise PreddbgError(f"there is no figure {number}: the capture holds {held}")
    return figures[number - 1]


def _subject(debugger: Debugger, draw: int | None, step: int | None) -> Subject | None:
    trace = debugger.trace
    if draw is not None:
        index = work_index(trace, draw)
        return Subject(trace.work.steps[index], index)
    if step is None:
        return None
    work = trace.work.at(checked_step(trace, step))
    return subject_at(step, work[0] if work else None, debugger.findings(), finding_first=True)
