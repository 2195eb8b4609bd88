import numpy as np
import pytest

from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import View, render_ear


def render_cropped_ear(identity, shot):
    """Render a crop whose width depends on `identity`, with a tilt and a width jitter per `shot`."""
    rng = np.random.default_rng([identity, shot])
    view = View(height_fraction=0.95, tilt_degrees=rng.uniform(-1, 1))
    return render_ear(identity, view=view, shape=(96, 48 + 2 * (identity % 12) + shot % 2))


@pytest.fixture
def without_charts(monkeypatch):
    """Makes `trainer evaluate` draw nothing, which is most of its time on a small dataset."""
    monkeypatch.setattr("trainer.evaluation.charts.render_charts", lambda evaluation: [])


@pytest.fixture(scope="session")
def cropped_ears(tmp_path_factory):
    """24 generated people with 4 images each, cropped and aligned as the baseline recipes require."""
    return write_dataset(tmp_path_factory.mktemp("cropped-ears"), render_cropped_ear, range(24), 4)
