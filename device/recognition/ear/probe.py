"""The features of one ear. Those that only the second stage needs are computed on first use."""

from functools import cached_property

import numpy as np

from device.recognition.arrays import FloatArray
from device.recognition.ear.microtexture import (
    exclude_folds,
    extract_microtexture,
    remove_bands,
    remove_spectral_peaks,
)
from device.recognition.ear.regions import normalise_vectors
from device.recognition.ear.structure import Structure
from device.recognition.sample import Sample


class EarProbe:
    def __init__(
        self, sample: Sample, structure: Structure, descriptors: FloatArray, min_shift: float
    ) -> None:
        """`descriptors` has a row and a column for each half cell."""
        self._sample, self.structure = sample, structure
        self.descriptors = normalise_vectors(descriptors)
        # The domain shift that a gallery measures, and the least that must be assumed.
        self.cohort_shift, self.min_shift = 0.0, min_shift

    @cached_property
    def texture(self) -> FloatArray:
        """It is 0 outside the ear, where the hair and the cheek would match without it."""
        pixels, mask = remove_bands(self._sample.pixels), self._sample.mask
        texture = remove_spectral_peaks(extract_microtexture(pixels) * mask)
        return np.asarray(texture * exclude_folds(pixels, mask))
