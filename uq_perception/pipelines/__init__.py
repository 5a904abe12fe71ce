"""Frame in, result out."""
