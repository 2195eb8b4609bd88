"""Access control: the state machine that owns the relay. No I/O and no threads."""
