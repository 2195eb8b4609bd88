"""A Wiegand card reader or keypad: from edges to frames, to a card or a code, to its holder."""
