"""The door as a card reader on an OSDP bus. Empty, so that `pairing_window` imports without the extra."""
