"""Whether an exported model is being evaluated on its own training data."""

from device.recognition.dataset import Dataset
from device.recognition.sample import Sample
from trainer.evaluation.systems import ExportedModel
from trainer.samples import LabelledSamples
from trainer.training_record import find_training_images, is_starter


def check_training_overlap(
    system: ExportedModel, dataset: Dataset, labelled: LabelledSamples
) -> tuple[list[str], list[str]]:
    """Return notes and warnings. `labelled` holds the samples of `dataset` under the model."""
    name, model = system.name, system.model
    if is_starter(model):
        return [f"{name} has the starter's matcher, which was fitted on generated images only."], []
    paths = [path for paths in dataset.values() for path in paths]
    recorded = find_training_images(system.path, paths)
    packed = {Sample.from_bytes(each).pixels.tobytes() for person in model.people for each in person.samples}
    samples = zip(labelled.paths, labelled.samples, strict=True)
    trained = (recorded or set()) | {path for path, sample in samples if sample.pixels.tobytes() in packed}
    if trained:
        return [], [
            f"{name} is evaluated on its own training images ({len(trained):,} of {len(paths):,}), so its "
            "error rates are too low. Use other people, or --recipe, which refits in each fold."
        ]
    if shared_count := len({person.name for person in model.people} & dataset.keys()):
        return [], [f"{name} holds {shared_count} of these identities, so its results are probably biased."]
    finding = "has no training record beside it" if recorded is None else "was trained on none of these files"
    return [f"{name} {finding}: its results are unbiased only if it was fitted on other people."], []
