"""SQLite, encryption, the audit log and archives."""
