# The header of the frame that started the clip.
std_msgs/Header header
# The clip's folder in the recorder's directory.
string clip
RecordingReason[] reasons
