# From the project's root:  docker build -f docker/Dockerfile -t emphysema-node .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY .python-version pyproject.toml README.md LICENSE requirements/runtime.lock docker/install_python.py /source/
COPY node /source/node
# Kernels are compiled now, for any processor of this architecture. Libraries' tests and symbols are of no use in an
# image, and only the modules that the node imports keep their bytecode.
RUN apt-get update && apt-get install --yes --no-install-recommends binutils g++ python3-pip \
    && pip install --no-cache-dir --target /tools uv py-rattler \
    && export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt UV_NO_CACHE=1 UV_PYTHON=/opt/emphysema-node/bin/python \
    && PYTHONPATH=/tools python3 /source/install_python.py "$(cat /source/.python-version)" /opt/emphysema-node \
    && /tools/bin/uv pip install --require-hashes --requirement /source/runtime.lock \
    && /tools/bin/uv pip install --no-deps /source \
    && cd /opt/emphysema-node \
    && rm -r include share/man share/terminfo bin/*-ld lib/libpython* lib/*tcl* lib/tk* lib/libtk* \
        lib/python3.??/ensurepip lib/python3.??/idlelib \
    && find . -type d \( -name tests -o -name test_files -o -name __pycache__ \) -prune -exec rm -r {} + \
    && find . -type f -regex '.*\.\(pyi\|pyx\|pxd\|tp\|h\|c\|cpp\|a\)' -delete \
    && strip --strip-unneeded bin/python3.?? && cd lib/python3.??/site-packages \
    && strip --strip-unneeded ./*.so $(find ../lib-dynload llvmlite numba typst scipy sqlalchemy -name '*.so') \
    && unset PYTHONDONTWRITEBYTECODE && NUMBA_CPU_NAME=generic "$UV_PYTHON" -m emphysema_node.warm_up \
    && "$UV_PYTHON" -c 'import emphysema_node.serve, emphysema_node.cli, emphysema_node.batch, psycopg'

FROM ${BASE} AS system
RUN useradd --uid 10001 --user-group --home-dir /data emphysema \
    && find /usr/share/doc ! -type d ! -name copyright -delete \
    && rm -rf /usr/share/info /usr/share/locale /usr/share/man /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl* \
    && install --directory --owner emphysema --group emphysema --mode 700 /data \
    && install -D --mode 644 /dev/null /etc/emphysema-node/node.toml \
    && printf '[node]\nhost = "0.0.0.0"\ndata_dir = "/data"\n[web]\nhost = "0.0.0.0"\n' > /etc/emphysema-node-defaults.toml

# Starting afresh leaves out what was deleted from a base that is not slim.
FROM scratch
COPY --from=system / /
COPY --from=build /opt/emphysema-node /opt/emphysema-node
ENV PATH=/opt/emphysema-node/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    NUMBA_CPU_NAME=generic \
    EMPHYSEMA_DEFAULTS=/etc/emphysema-node-defaults.toml \
    EMPHYSEMA_CONFIG=/etc/emphysema-node/node.toml
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 11112 8080
HEALTHCHECK --interval=30s --timeout=15s --start-period=60s CMD ["emphysema-node", "health"]
ENTRYPOINT ["emphysema-node"]
CMD ["serve"]
