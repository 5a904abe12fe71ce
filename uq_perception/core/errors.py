"""The two failures that users see as one line instead of a traceback."""


class InputError(Exception):
    """A file, message or setting is wrong. The text names it and the cause."""


class InferenceError(Exception):
    """A network or its runtime failed on input that was valid."""
