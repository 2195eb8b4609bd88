"""The b-bit code of an ear's feature map, which describes its folds, and the distances between codes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import BoolArray, FloatArray, TemplateArray
from device.recognition.ear.regions import CELL_INDICES, compare_regions, normalise_vectors
from device.recognition.quantisation import dequantise_levels, pack_levels, quantise_values, unpack_levels

FEATURES_PER_CELL = 32
VIEW_DIMENSION_COUNT = 32

_FEATURE_COUNT = len(CELL_INDICES) * FEATURES_PER_CELL
_SIGN_CODE_BYTES = math.ceil(_FEATURE_COUNT / 64) * 8  # padded to whole 64-bit words
_VIEW_SCALE = 127  # from a unit vector to int8
_NOVELTY_LEVELS = np.geomspace(1 / 4, 16, 256)


class Structure(NamedTuple):
    feature_map: FloatArray  # (cells, FEATURES_PER_CELL)
    view: FloatArray  # a unit vector that encodes the pose and the illumination
    novelty: float  # the distance from the training set: 1 for a typical unseen person


class StructureCodec:
    """A code is the signs, the quantised feature map, the view as int8, and one byte of novelty.

    It is the start of a template.
    """

    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._view_start = _SIGN_CODE_BYTES + _FEATURE_COUNT * bits // 8
        self.code_bytes = self._view_start + VIEW_DIMENSION_COUNT + 1

    def encode_structure(self, structure: Structure) -> bytes:
        view = bytes(np.rint(structure.view * _VIEW_SCALE).astype(np.int8))
        novelty_level = int(np.abs(_NOVELTY_LEVELS - structure.novelty).argmin())
        feature_map = encode_cells(structure.feature_map, self._bits)
        return _pack_signs(structure.feature_map > 0) + feature_map + view + bytes([novelty_level])

    def compare_regions(self, probe: Structure, templates: TemplateArray) -> FloatArray:
        reference_maps = decode_cells(templates[:, _SIGN_CODE_BYTES:], self._bits, FEATURES_PER_CELL)
        return compare_regions(probe.feature_map, reference_maps)

    def compare_views(self, probe: Structure, templates: TemplateArray) -> FloatArray:
        """Return the cosine between the probe's view and each template's."""
        views = templates[:, self._view_start : self.code_bytes - 1].view(np.int8)
        return np.asarray(views @ probe.view / _VIEW_SCALE)

    def decode_novelties(self, templates: TemplateArray) -> FloatArray:
        return _NOVELTY_LEVELS[templates[:, self.code_bytes - 1]]


def compute_hamming_similarity(probe: Structure, templates: TemplateArray) -> FloatArray:
    """Return 1 - 2 * the fractional Hamming distance to each template's signs.

    The probe's fragile bits, the signs of values of below-average magnitude, are mostly noise and are masked.
    """
    is_stable = np.abs(probe.feature_map) > np.abs(probe.feature_map).mean()
    if not is_stable.any():
        return np.full(len(templates), -np.inf)
    probe_code = np.frombuffer(_pack_signs(probe.feature_map > 0), np.uint64)
    stable_bit_mask = np.frombuffer(_pack_signs(is_stable), np.uint64)
    reference_codes = np.ascontiguousarray(templates[:, :_SIGN_CODE_BYTES]).view(np.uint64)
    distances = np.bitwise_count((reference_codes ^ probe_code) & stable_bit_mask).sum(axis=1)
    return np.asarray(1 - 2 * distances / is_stable.sum())


def encode_cells(vectors: FloatArray, bits: int) -> bytes:
    """Quantise the direction of each cell's vector."""
    # The optimal uniform quantiser of a Gaussian spans about +-1.3 * sqrt(bits) standard deviations.
    scaled = normalise_vectors(vectors) * math.sqrt(vectors.shape[1] / bits) / 1.3
    return pack_levels(quantise_values(scaled * 2 ** (bits - 1), bits), bits)


def decode_cells(codes: NDArray[np.uint8], bits: int, feature_count: int) -> FloatArray:
    """Return the vectors at the start of each code, as (codes, cells, feature_count). Their scale is lost."""
    levels = unpack_levels(codes, bits, len(CELL_INDICES) * feature_count)
    return dequantise_levels(levels, bits).reshape(len(codes), -1, feature_count)


def _pack_signs(bits: BoolArray) -> bytes:
    return np.packbits(bits).tobytes().ljust(_SIGN_CODE_BYTES, b"\0")
