# The header of the uncertain frame.
std_msgs/Header header
# The recorder setting that was reached: "camera_errors", "lidar_errors" or "ood_share".
string trigger
float32 value
float32 threshold
