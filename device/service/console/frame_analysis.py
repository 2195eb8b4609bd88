"""What the live view says about a frame: its boundaries, focus, size and exposure, and one line of advice."""

from device.console.views import FrameAnalysis
from device.domain.modality import Modality
from device.readers.camera.framing import diagnose_framing
from device.recognition.acquisition import Rejection, acquire_samples
from device.recognition.arrays import GreyImage
from device.recognition.components import Preprocessor
from device.recognition.ear.preprocessor import MIN_FOCUS
from device.recognition.iris.quality import MIN_SHARPNESS
from device.recognition.observation import Crop
from device.recognition.sample import Sample

MIN_BRIGHTNESS = 40  # of 255
MIN_SUPPORTED_IRIS_PIXELS = 90

_MIN_FOCUS = {Modality.IRIS: MIN_SHARPNESS, Modality.EAR: MIN_FOCUS}
_DARK_ADVICE = "too dark; add light, or raise the exposure or the gain"


def analyse_frame(preprocessor: Preprocessor | None, modality: Modality, frame: GreyImage) -> FrameAnalysis:
    brightness = round(frame[::8, ::8].mean())
    if not preprocessor:
        return FrameAnalysis("no model is loaded; see the Door page", brightness=brightness)
    result = acquire_samples(preprocessor, frame)
    results: list[Sample | Rejection] = [result] if isinstance(result, Rejection) else [*result]
    outlines = [outline for each in results for outline in (each.outlines or {}).values()]
    size_pixels = None
    if main := max(outlines, key=lambda each: each.size, default=None):
        size_pixels, pixels = round(2 * main.size), Crop.from_region(frame, main, 0).pixels
        brightness = round(pixels.mean()) if pixels.size else brightness

    if brightness < MIN_BRIGHTNESS:
        advice = _DARK_ADVICE
    elif isinstance(result, Rejection):
        is_undetected = result.kind == "no_detection"
        advice = (
            is_undetected and diagnose_framing(preprocessor, frame, is_view_filled=False)
        ) or result.reason
    elif modality is Modality.IRIS and (size_pixels or 0) < MIN_SUPPORTED_IRIS_PIXELS:
        advice = (
            f"usable, but small; come closer, until the iris is {MIN_SUPPORTED_IRIS_PIXELS} pixels across"
        )
    else:
        advice = "good: sharp, and large enough"
    width = frame.shape[1]
    return FrameAnalysis(
        advice,
        is_usable=not isinstance(result, Rejection),
        outlines=[(x / width, y / width, a / width, b / width, angle) for x, y, a, b, angle in outlines],
        focus=(results[0].measures or {}).get("sharpness"),
        min_focus=_MIN_FOCUS[modality],
        size_pixels=size_pixels,
        brightness=brightness,
    )
