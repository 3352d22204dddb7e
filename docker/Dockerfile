# From the project's root:  docker build -f docker/Dockerfile -t emphysema-node .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY pyproject.toml README.md LICENSE requirements/runtime.lock /source/
COPY node /source/node
# Kernels are compiled now, for any processor of this architecture. Libraries' tests and symbols are of no use in an
# image, and only the modules that the node imports keep their bytecode.
RUN apt-get update && apt-get install --yes --no-install-recommends binutils python3-pip python3-venv \
    && pip install --no-cache-dir --target /uv uv \
    && export SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt UV_NO_CACHE=1 VIRTUAL_ENV=/opt/emphysema-node \
    && /uv/bin/uv venv --python /usr/bin/python3 "$VIRTUAL_ENV" \
    && /uv/bin/uv pip install --require-hashes --requirement /source/runtime.lock \
    && /uv/bin/uv pip install --no-deps /source \
    && cd "$VIRTUAL_ENV"/lib/python3*/site-packages \
    && find . -type d \( -name tests -o -name test_files \) -prune -exec rm -r {} + \
    && find . -type f -regex '.*\.\(pyi\|pyx\|pxd\|tp\|h\|c\|cpp\|a\)' -delete \
    && strip --strip-unneeded ./*.so $(find llvmlite typst scipy sqlalchemy -name '*.so') \
    && unset PYTHONDONTWRITEBYTECODE && NUMBA_CPU_NAME=generic "$VIRTUAL_ENV/bin/python" -m emphysema_node.warm_up \
    && "$VIRTUAL_ENV/bin/python" -c 'import emphysema_node.serve, emphysema_node.cli, emphysema_node.batch, psycopg'

FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends python3 ca-certificates \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
    && useradd --uid 10001 --user-group --home-dir /data emphysema \
    && install --directory --owner emphysema --group emphysema --mode 700 /data \
    && install -D --mode 644 /dev/null /etc/emphysema-node/node.toml \
    && printf '[node]\nhost = "0.0.0.0"\ndata_dir = "/data"\n[web]\nhost = "0.0.0.0"\n' > /etc/emphysema-node-defaults.toml
COPY --from=build /opt/emphysema-node /opt/emphysema-node
ENV PATH=/opt/emphysema-node/bin:$PATH \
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
