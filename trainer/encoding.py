"""A dataset as one model's samples and templates, computed on a pool of workers."""

from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from device.recognition.acquisition import Rejection, acquire_sample
from device.recognition.arrays import TemplateArray
from device.recognition.dataset import Dataset
from device.recognition.model import Model
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.parallel import WorkerPool
from trainer.samples import LabelledSamples, collect_samples

IMAGES_PER_TASK = 48


class EncodedSamples(NamedTuple):
    """Samples, each with its template under `model`."""

    model: Model
    labelled: LabelledSamples
    templates: TemplateArray

    def select_paths(self, paths: set[Path]) -> Self:
        rows = [row for row, path in enumerate(self.labelled.paths) if path in paths]
        return type(self)(self.model, self.labelled.select_rows(rows), self.templates[rows])


def encode_dataset(
    model: Model, dataset: Dataset, pool: WorkerPool
) -> tuple[EncodedSamples, dict[Path, Rejection]]:
    """Return the usable images in the dataset's order, and the rejection of each other image."""
    model = model.copy_without_people()  # each task carries a copy
    paths = [path for paths in dataset.values() for path in paths]
    tasks = [partial(_encode_images, model, batch) for batch in batched(paths, IMAGES_PER_TASK, strict=False)]
    results, templates = [], []
    for batch_results, batch_templates in pool.run_tasks(tasks, len(tasks), "preprocessing"):
        results += batch_results
        templates.append(batch_templates)
    labelled, rejections = collect_samples(dataset, results)
    return EncodedSamples(model, labelled, np.concatenate(templates)), rejections


def _encode_images(model: Model, paths: tuple[Path, ...]) -> tuple[list[Sample | Rejection], TemplateArray]:
    recogniser = Recogniser(model)
    results = [acquire_sample(recogniser.preprocessor, path) for path in paths]
    content = b"".join(recogniser.encode_sample(result) for result in results if isinstance(result, Sample))
    return results, np.frombuffer(content, np.uint8).reshape(-1, recogniser.matcher.template_bytes)
