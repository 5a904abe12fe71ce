# The header of the input.
std_msgs/Header header
# "none", "generic" (as shipped) or "fitted" (on the user's data).
string calibration
# A size limit was hit: low-scored boxes or part of the evidence were left out.
bool capped
# Every box above the score floor, by falling score.
UncertainBox2D[] boxes
