#!/bin/sh
# Gives Numba a kernel cache that suits this CPU, then becomes `natgrad`.
set -eu

# Points Numba at a folder called $1 in the first of the other arguments that is writable. If none is, the
# engine compiles without a cache.
cache_in() {
    name=$1-$(id -u)
    shift
    for parent; do
        if mkdir -p "$parent/$name" 2>/dev/null && [ -w "$parent/$name" ]; then
            export NUMBA_CACHE_DIR="$parent/$name"
            return 0
        fi
    done
    echo "Neither /data nor /tmp is writable, so every start compiles the kernels" >&2
    return 1
}

shipped=/opt/natgrad/kernels
if [ "${NATGRAD_KERNELS:-}" != native ] && target=$(kernel-target.sh) && [ -d "$shipped/$target" ]; then
    # Both are in the cache's key, and default to this very CPU's.
    export NUMBA_CPU_NAME="$target" NUMBA_CPU_FEATURES=
    # Numba reads only from a folder that it could write to. The copy is made anew, so that nothing is
    # left of an older image or of a start that was cut short.
    if cache_in shipped-kernels /tmp /data; then
        rm -rf "${NUMBA_CACHE_DIR:?}"/*
        cp -R "$shipped/$target/." "$NUMBA_CACHE_DIR"
    fi
else
    # These take a while to make, so the volume comes first.
    cache_in native-kernels /data /tmp || true
fi

exec natgrad "$@"
