"""Types, geometry, matching, metrics and settings that every layer shares."""
