string label

# Corners in the pixels of the input image.
float32 x1
float32 y1
float32 x2
float32 y2

# The detector's own score.
float32 score
# The probability that an object of this class overlaps the box with an IoU of 0.5 or more.
float32 confidence
# The expected IoU with that object. Like the confidence, NaN where calibration is "none".
float32 predicted_iou
