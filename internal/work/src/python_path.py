# Prints the folders that this Python imports from, in order, each followed by a zero byte.
import os
import sys

# The first entry is only there because of `-c`.
folders = [folder for folder in sys.path if folder]
# setuptools may install a finder in place of a path. It is asked last.
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        packages = getattr(module, "MAPPING", {}).values()
        folders += [os.path.dirname(package) for package in packages]
for folder in folders:
    sys.stdout.buffer.write(os.fsencode(os.path.realpath(folder)) + b"\0")
