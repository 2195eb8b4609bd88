"""An evaluation as one self-contained HTML page, from the Jinja templates in `templates`."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from device.domain.errors import ImageError
from device.recognition.images import load_image
from trainer.evaluation import tables, text
from trainer.evaluation.bootstrap import REPLICATE_COUNT
from trainer.evaluation.charts import Chart
from trainer.evaluation.results import Evaluation

THUMBNAIL_HEIGHT_PIXELS = 150


def render_html(evaluation: Evaluation, charts: Sequence[Chart], image_root: Path | None = None) -> str:
    """Return the page. Given `image_root`, the dataset's directory, it embeds the worst errors' images."""
    environment = Environment(
        loader=PackageLoader("trainer.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "thumbnail": _encode_thumbnail}
    check = evaluation.label_check
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        overview=text.format_overview(evaluation),
        tables=tables.build_summary_tables(evaluation),
        sweep_tables=tables.build_sweep_tables(evaluation.sweeps),
        rejections=tables.build_rejection_table(evaluation.results),
        label_check=text.format_label_check(check),
        is_label_check_clear=check and check.is_clear,
        replicate_count=REPLICATE_COUNT,
        charts=charts,
        image_root=image_root,
    )


def _encode_thumbnail(path: Path) -> bytes:
    try:
        image = load_image(path)
    except ImageError:  # a score file may name an image that Earis cannot decode; the page shows its name
        return b""
    size = max(image.shape[1] * THUMBNAIL_HEIGHT_PIXELS // len(image), 1), THUMBNAIL_HEIGHT_PIXELS
    return cv2.imencode(".jpg", cv2.resize(image, size, interpolation=cv2.INTER_AREA))[1].tobytes()
