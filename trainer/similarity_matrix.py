"""Stage 1 for many probes at once. The result equals that of `Matcher.compute_similarity` for each probe.

With each bit as +1 or -1, or as 0 if it is masked, an iris quadrant's bit counts at all shifts are a
cross-correlation. In the frequency domain that is a matrix product, with a sixth of the multiplications.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import FloatArray, TemplateArray
from device.recognition.components import Matcher
from device.recognition.iris import hamming, iris_code
from device.recognition.iris.matcher import IrisMatcher
from device.recognition.iris.probe import IrisProbe

PROBE_BLOCK_SIZE = 96  # pass about this many probes at a time: each takes 0.3 MB

_MIN_TEMPLATE_COUNT = 32  # for fewer, transforming the probes costs more than it saves
_TEMPLATE_CHUNK_SIZE = 192
_SHIFT_COUNT = len(hamming.PROBE_COLUMNS)
_QUADRANT_WORDS = iris_code.WORD_COUNT // hamming.QUADRANT_COUNT
_WINDOW_WORDS = _QUADRANT_WORDS + _SHIFT_COUNT - 1  # of a probe, which a quadrant meets at some shift
_QUADRANT_COLUMNS = hamming.PROBE_COLUMNS.reshape(_SHIFT_COUNT, hamming.QUADRANT_COUNT, -1)
_WINDOW_COLUMNS = np.hstack([_QUADRANT_COLUMNS[0], _QUADRANT_COLUMNS[1:, :, -1].T])

# A DFT over the window. At these odd frequencies none is 0 or the Nyquist frequency.
_FREQUENCY_COUNT = _WINDOW_WORDS // 2
_PHASES = np.outer(2 * np.arange(_FREQUENCY_COUNT) + 1, np.arange(_WINDOW_WORDS)) * np.pi / _WINDOW_WORDS
_COSINES, _SINES = np.cos(_PHASES).astype(np.float32), np.sin(_PHASES).astype(np.float32)
# Each complex product is three real ones (Karatsuba), so a spectrum has three terms for each frequency.
_PROBE_BASIS = np.vstack([_COSINES, _SINES, _COSINES + _SINES])
_TEMPLATE_BASIS = np.vstack([_COSINES, _SINES, _COSINES - _SINES])[:, :_QUADRANT_WORDS]
_INVERSE_BASIS = np.vstack([_COSINES - _SINES, _COSINES + _SINES, _SINES]).T[:_SHIFT_COUNT] / _FREQUENCY_COUNT


def compute_similarity_matrix(
    matcher: Matcher[Any], probes: Sequence[Any], templates: TemplateArray
) -> FloatArray:
    """Return the (probes, templates) raw similarities."""
    if type(matcher) is not IrisMatcher or not probes or len(templates) < _MIN_TEMPLATE_COUNT:
        return np.array([matcher.compute_similarity(probe, templates) for probe in probes])
    similarity = _compute_unrotated_similarity(probes, templates)
    coarse_codes = iris_code.get_coarse_codes(templates)
    for probe, row in zip(probes, similarity, strict=True):
        shift_words = probe.coarse_code.estimate_large_shifts(coarse_codes)
        if len(columns := np.flatnonzero(shift_words)):  # about a tenth of the pairs
            rotated = iris_code.shift_templates(templates[columns], shift_words[columns])
            row[columns] = hamming.compute_hamming_similarity(probe, rotated)
    return similarity


def compare_with_later_templates(
    matcher: Matcher[Any], probes: Sequence[Any], templates: TemplateArray
) -> list[FloatArray]:
    """Return each probe's similarity to the templates after its own. `templates` starts with the first's."""
    rows = compute_similarity_matrix(matcher, probes, templates)
    return [row[start:] for start, row in enumerate(rows, 1)]


def build_symmetric_matrix(blocks: Iterable[list[FloatArray]], sample_count: int) -> FloatArray:
    """Join the results of `compare_with_later_templates` for consecutive probes. The diagonal is -inf."""
    similarity = np.full((sample_count, sample_count), -np.inf)
    for row, values in enumerate(chain.from_iterable(blocks)):
        similarity[row, row + 1 :] = similarity[row + 1 :, row] = values
    return similarity


def _compute_unrotated_similarity(probes: Sequence[IrisProbe], templates: TemplateArray) -> FloatArray:
    stable_bits = _unpack_words(np.array([probe.stable_bit_mask[_WINDOW_COLUMNS] for probe in probes]))
    signs = _unpack_words(np.array([probe.sign_words[_WINDOW_COLUMNS] for probe in probes]))
    value_spectra = [_transform_words(_PROBE_BASIS, each) for each in stable_bits * (2 * signs - 1)]
    # A template's mask is the same for each component, so the compared bits can be counted by ring.
    # Only their total is needed, so the quadrants are channels too.
    ring_counts = np.einsum("...cr->...r", stable_bits.reshape(*signs.shape[:-1], -1, iris_code.RING_COUNT))
    count_spectrum = _transform_words(_PROBE_BASIS, np.dstack([*ring_counts]))
    blocks = []
    for chunk in iris_code.split_into_chunks(len(templates), _TEMPLATE_CHUNK_SIZE):
        masks = _unpack_words(iris_code.get_mask_words(templates[chunk]))
        values = masks * (2 * _unpack_words(iris_code.get_sign_words(templates[chunk])) - 1)
        ring_masks = np.dstack([*masks[..., : iris_code.RING_COUNT]])
        compared_counts = _correlate_words(count_spectrum, ring_masks)
        agreement = np.array(list(map(_correlate_words, value_spectra, values)))
        blocks.append(hamming.select_best_similarity(compared_counts.T, agreement.T).reshape(len(probes), -1))
    return np.hstack(blocks)


def _unpack_words(words: iris_code.WordArray) -> NDArray[np.int8]:
    """Return the bits of (rows, the words of all quadrants), as (quadrants, words, rows, 64)."""
    by_quadrant = words.reshape(len(words), hamming.QUADRANT_COUNT, -1).transpose(1, 2, 0).copy()
    return np.unpackbits(by_quadrant.view(np.uint8)).view(np.int8).reshape(*by_quadrant.shape, -1)


def _transform_words(basis: FloatArray, values: NDArray[np.int8]) -> FloatArray:
    """Return the spectrum of (words, rows, channels), as (terms, rows, channels)."""
    spectrum = basis @ values.reshape(len(values), -1).astype(np.float32)
    return np.asarray(spectrum.reshape(-1, *values.shape[1:]))


def _correlate_words(probe_spectrum: FloatArray, template_values: NDArray[np.int8]) -> FloatArray:
    """Return the inner products as (shifts, probes * templates). Rounding makes them exact."""
    terms = probe_spectrum @ _transform_words(_TEMPLATE_BASIS, template_values).mT
    products = _INVERSE_BASIS @ terms.reshape(len(terms), -1)
    return np.asarray(np.rint(products, out=products))
