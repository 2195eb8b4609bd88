"""The installer and its helper scripts."""
