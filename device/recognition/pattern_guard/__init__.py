"""The guard against matches that come from a pattern fixed to the camera, such as dirt on the cover glass.

Such a pattern is aligned where two samples show the same pixels of the frame, and a person's texture is
aligned where they show the same point of the person. docs/iris.md describes the method.
"""
