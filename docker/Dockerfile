# From the top of the checkout: docker build --file docker/Dockerfile --tag natgrad .

# A Debian whose Python is 3.11 or newer.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS python
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3 >/dev/null \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends binutils python3-pip >/dev/null
COPY . /src
WORKDIR /opt/natgrad
# Both secrets are optional, for a package mirror. As mounts they reach no layer.
# The two stripped packages are mostly debugging symbols.
# Bytecode is made now, since a read-only root cannot keep it, and holds whatever a builder does to file times.
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=ca.crt \
    python3 -m venv --without-pip . \
    && python3 -m pip --python bin/python install --quiet --no-cache-dir --no-compile \
        --constraint /src/constraints.txt /src \
    && find lib/*/site-packages/numba lib/*/site-packages/numpy -name tests -prune -exec rm -r {} + \
    && strip --strip-debug lib/*/site-packages/uvloop/*.so lib/*/site-packages/zstandard/*.so \
    && bin/python -m compileall -q -j 0 --invalidation-mode unchecked-hash lib \
    && install -m 755 /src/docker/entrypoint.sh /src/docker/healthcheck.py /src/docker/kernel-target.sh bin
# Warming a kernel runs it, so a builder that cannot run the portable target ships none.
RUN if target=$(bin/kernel-target.sh); then \
        NUMBA_CPU_NAME=$target NUMBA_CPU_FEATURES= NUMBA_CACHE_DIR=$PWD/kernels/$target \
        bin/python -c 'import natgrad; [natgrad.compile_kernels(kind) for kind in natgrad.kinds]'; \
    fi

FROM python
COPY --from=build /opt/natgrad /opt/natgrad
# A new volume takes this mode, which is what lets any user own its data.
RUN install -d -m 1777 /data
ENV PATH=/opt/natgrad/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NATGRAD_HOST=0.0.0.0 \
    NATGRAD_PORT=8000 \
    NATGRAD_DATA_DIR=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /data
EXPOSE 8000
# The start period covers a compile, on a CPU that the shipped kernels do not suit.
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s CMD ["healthcheck.py"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["serve"]
