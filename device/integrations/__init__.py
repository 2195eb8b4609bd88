"""Adapters that connect the door to a building's other systems. Each is off until configured."""
