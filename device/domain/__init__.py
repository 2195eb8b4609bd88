"""The types that every layer shares: people, events, denial reasons and errors."""
