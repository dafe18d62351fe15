"""What `spanwise record` puts into a Python program. `for_NAME.around_import` is called to import the library NAME."""

import os
import sys

# Where profiles go. This package lies in its `.python`.
RECORDING = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def note(message: str) -> None:
    sys.stderr.write(f"note: {message}\n")
