"""A seeded, ray-cast drive with labels."""
