"""An evaluation's charts, rendered as SVG and PDF."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from trainer.evaluation import plots
from trainer.evaluation.results import Evaluation


class Chart(NamedTuple):
    name: str  # the stem of its files: its kind, and for some kinds a hyphen and a qualifier
    title: str
    svg: bytes
    pdf: bytes

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]


def render_charts(evaluation: Evaluation) -> list[Chart]:
    with plots.use_chart_style():
        return [_render_chart(name, figure) for name, figure in _draw_figures(evaluation)]


def _draw_figures(evaluation: Evaluation) -> Iterator[tuple[str, Figure]]:
    results = evaluation.results
    yield "det", plots.draw_det(results)
    if any(result.cmc for result in results):
        yield "cmc", plots.draw_cmc(results)
    if any(result.identification for result in results):
        yield "fnir", plots.draw_fnir(results)
        yield "fpir", plots.draw_fpir(results)
    for number, result in enumerate(results, 1):
        yield f"histogram-{number}", plots.draw_histogram(result)
    for parameter in dict.fromkeys(sweep.parameter for sweep in evaluation.sweeps):
        sweeps = [sweep for sweep in evaluation.sweeps if sweep.parameter == parameter]
        yield f"sweep-{parameter}", plots.draw_sweeps(sweeps, [result.name for result in results])


def _render_chart(name: str, figure: Figure) -> Chart:
    """The files hold no date, so the same results give the same bytes."""
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine(None)  # keeps the layout, which takes half of the time
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Chart(name, figure.axes[0].get_title("left"), svg.getvalue(), pdf.getvalue())
