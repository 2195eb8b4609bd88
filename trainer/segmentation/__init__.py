"""Training the shipped networks on generated eyes and ears: `python -m trainer.segmentation`.

It needs the extra `earis[segmentation]`. Nothing else in Earis imports PyTorch.
"""
