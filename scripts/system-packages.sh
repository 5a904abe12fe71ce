#!/bin/sh
# Installs what pip cannot, if it is missing: compilers for the message packages, and the
# libraries that Open3D's wheel links to. Without root, it names the command instead.
set -eu
python=$1
packages="build-essential cmake libusb-1.0-0 libgl1 libegl1 libx11-6 libudev1 libidn2-0"

complete() {
    command -v c++ >/dev/null && command -v cmake >/dev/null && "$python" - <<'PY' 2>/dev/null
import ctypes, ensurepip, pathlib, sysconfig
assert pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()
for library in "usb-1.0.so.0 GL.so.1 EGL.so.1 X11.so.6 udev.so.1 idn2.so.0".split():
    ctypes.CDLL("lib" + library)
PY
}

if [ "$(uname -sm)" != "Linux x86_64" ] ||
    ! "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])'; then
    echo "This set-up needs x86-64 Linux and Python 3.11 or 3.12 (make PYTHON=python3.12 ...)." >&2
    echo "On Python 3.10 or other processors, follow docs/install.md." >&2
    exit 1
fi
complete && exit 0

case $("$python" -c 'import sys; print(sys.base_prefix)') in
/usr) packages="$packages $("$python" -c 'import sys; print("python3.{0}-dev python3.{0}-venv".format(sys.version_info[1]))')" ;;
esac
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
else
    echo "System packages are missing. Run this, then make again:" >&2
    echo "    sudo apt-get update && sudo apt-get install $packages" >&2
    exit 1
fi
