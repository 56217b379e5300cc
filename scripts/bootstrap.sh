#!/bin/sh
# Find Python 3.11 or newer and hand over to bootstrap.py. Set PYTHON to choose one.
here=$(dirname "$0")

start() {
    for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 python3.14 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            exec "$python" "$here/bootstrap.py" "$@"
        fi
    done
}

start "$@"
if command -v apt-get >/dev/null && ! command -v python3 >/dev/null; then
    install='apt-get update && apt-get install -y --no-install-recommends python3 python3-venv'
    if [ "$(id -u)" != 0 ]; then
        echo "preddbg: Python is missing. Install it with: sudo sh -c '$install'" >&2
        exit 1
    fi
    DEBIAN_FRONTEND=noninteractive sh -c "$install" >&2
    start "$@"
fi
echo "preddbg: Python 3.11 or newer is needed. Install it, or set PYTHON to its path." >&2
exit 1
