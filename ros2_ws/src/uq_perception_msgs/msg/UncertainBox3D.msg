string label

# Centre and size in metres, and the turn about z in radians, in the frame of the input cloud.
float32 x
float32 y
float32 z
float32 length
float32 width
float32 height
float32 yaw

# As in UncertainBox2D, with the IoU seen from above.
float32 score
float32 confidence
float32 predicted_iou
