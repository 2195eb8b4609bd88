"""`make console`: the real service and console, on simulated pins and a camera of generated eyes."""
