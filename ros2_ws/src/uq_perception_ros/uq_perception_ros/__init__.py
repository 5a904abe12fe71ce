"""Thin ROS 2 nodes around the uq_perception library."""
