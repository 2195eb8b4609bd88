"""Frame -> sample -> template -> score. No hardware, storage or clock."""
