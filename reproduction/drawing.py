"""Draws the plots, the LaTeX tables and the generated pages from the CSV files alone."""

from matplotlib import style

from nested_models.analysis.plots.canvas import CAPTION
from nested_models.analysis.report import Drawings, draw_figures
from nested_models.auditing import leaderboard_plot
from nested_models.cli import terminal
from reproduction import audits, language_models
from reproduction.checkout import AUDITS, Checkout, write
from reproduction.study import Study
from reproduction.writing import write_pages


def redraw(checkout: Checkout) -> None:
    """The same CSV files give the same bytes."""
    with checkout.locked(), style.context("default"):
        studies = checkout.studies()
        for study in studies:
            _draw(checkout, study)
        if (board := audits.board(checkout)).entries:
            checkout.fill(AUDITS, leaderboard_plot.files(board), instead_of=[])
        if audited := audits.published(checkout, list(language_models.MODELS)):
            write(checkout.figures / AUDITS / "english.png", language_models.draw(audited))
        write_pages(checkout, studies)
    for folder in checkout.folders():
        if folder.name not in {study.name for study in studies}:
            terminal.warn(f"{folder}: no published experiment has this name")


def _draw(checkout: Checkout, study: Study) -> None:
    drawings = draw_figures(study.experiment.figures, study.means) if study.results else Drawings()
    checkout.fill(study.name, drawings.files, instead_of=["*.png", "*.pdf", "*.tex", f"*{CAPTION}"])
    for omission in drawings.omissions:
        terminal.say(f"{study.name}: {omission}")
    if study.strays:
        terminal.warn(
            f"{checkout.figures / study.name}: {len(study.strays)} trials are no longer in the "
            "experiment, and are not drawn; `merge` drops them"
        )
