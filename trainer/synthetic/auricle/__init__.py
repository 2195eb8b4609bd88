"""The parts of a generated ear: its 3D shape, its skin, the head around it, and their light and parallax."""
