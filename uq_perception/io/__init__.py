"""ROS messages, bags and data sets."""
