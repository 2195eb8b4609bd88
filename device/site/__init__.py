"""Replication between the doors of a site, over NATS JetStream."""
