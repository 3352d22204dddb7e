"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

import gc

import typer

from emphysema_node import DISCLAIMER, NAME, __version__
from emphysema_node.cli import cohort, operate, score
from emphysema_node.cli.common import Exit, fail
from emphysema_node.tuning import tune_process

app = typer.Typer(
    help=f"Measures emphysema on chest CT. {DISCLAIMER}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (score.demo, score.analyze, score.contact_sheet, cohort.compare, cohort.fit):
    app.command(rich_help_panel="Scoring")(command)
for operation in operate.COMMANDS:
    app.command(rich_help_panel="Running a node")(operation)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(f"{NAME} {__version__}")
        raise typer.Exit


def main() -> None:
    tune_process()
    try:
        app(prog_name=NAME)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), Exit.OTHER)
    finally:
        gc.freeze()  # or exiting spends half a second on collecting
