"""The U-Net that every shipped network is an instance of, and its export to ONNX."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from device.recognition.iris.network_layout import CROP_PIXELS
from device.recognition.networks import SIZE_MULTIPLE
from trainer.graphs import check_agreement

_OPSET = 18
_VARIANCE_FLOOR = 1e-3  # limits the amplification of a featureless image
_OUTPUT_GAIN = 3  # lets the logits reach confident values sooner


class UNet(nn.Module):  # type: ignore[misc, unused-ignore]
    """`widths` are the channel counts at 1/2, 1/4, 1/8 and 1/16 of the input's resolution.

    The outputs are at 1/4 of it, or with `is_upsampled` at 1/2.
    """

    def __init__(
        self, widths: tuple[int, int, int, int], output_count: int = 4, *, is_upsampled: bool = False
    ) -> None:
        super().__init__()
        self.stem = _create_convolution(1, widths[0], kernel_size=4, stride=2)
        self.encoders = nn.ModuleList(
            nn.Sequential(_create_convolution(narrow, wide, stride=2), _create_convolution(wide, wide))
            for narrow, wide in pairwise(widths)
        )
        self.bottleneck = _create_convolution(widths[-1], widths[-1])
        decoder_widths = list(pairwise(widths[:0:-1]))
        self.reducers = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in decoder_widths)
        self.decoders = nn.ModuleList(_create_convolution(narrow, narrow) for _, narrow in decoder_widths)
        self.head = nn.Conv2d(widths[1], output_count * (4 if is_upsampled else 1), 1)
        self.is_upsampled = is_upsampled

    def forward(self, image: Tensor) -> Tensor:
        features, skips = self.stem(functional.instance_norm(image, eps=_VARIANCE_FLOOR)), []
        for encoder in self.encoders:
            features = encoder(features)
            skips.append(features)
        features = self.bottleneck(skips.pop())
        for reducer, decoder in zip(self.reducers, self.decoders, strict=True):
            features = decoder(skips.pop() + functional.interpolate(reducer(features), scale_factor=2))
        outputs: Tensor = _OUTPUT_GAIN * self.head(features)
        return functional.pixel_shuffle(outputs, 2) if self.is_upsampled else outputs


def _create_convolution(input_width: int, width: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(input_width, width, kernel_size, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))


def run_network(network: UNet, inputs: Tensor) -> Tensor:
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=inputs.is_cuda):
        outputs: Tensor = network(inputs.contiguous(memory_format=torch.channels_last))
    return outputs.float()


def export_network(network: UNet) -> bytes:
    """Return a graph for one image of any size, after checking it against `network`."""
    network = network.cpu().eval().to(memory_format=torch.contiguous_format)
    image = torch.randn(1, 1, CROP_PIXELS, CROP_PIXELS + SIZE_MULTIPLE)
    sizes = {axis: SIZE_MULTIPLE * torch.export.Dim(name) for axis, name in [(2, "rows"), (3, "columns")]}
    program = torch.onnx.export(
        network, (image,), dynamic_shapes=[sizes], opset_version=_OPSET, verbose=False
    )
    assert program, "the exporter returns the program when it is given no path"
    model = program.model_proto
    del model.graph.value_info[:]
    for item in [model.graph, *model.graph.node, *model.graph.input, *model.graph.output]:
        del item.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    graph = bytes(model.SerializeToString())
    check_agreement(graph, image.numpy(), network(image).detach().numpy())
    return graph
