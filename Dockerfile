# Any Debian-like base with Python 3.11 or later and its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/gainkeeper
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY service service
RUN /opt/gainkeeper/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
RUN groupadd --gid 10001 gainkeeper \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin gainkeeper \
    && install --directory --owner gainkeeper --group gainkeeper --mode 700 /data
COPY --from=build /opt/gainkeeper /opt/gainkeeper
# Compiled loops are cached under XDG_CACHE_HOME. They suit one processor, so they stay off the volume.
ENV PATH=/opt/gainkeeper/bin:$PATH \
    GAINKEEPER_DATA_DIR=/data \
    XDG_CACHE_HOME=/tmp/cache
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["gainkeeper", "serve", "--host", "0.0.0.0", "--port", "8000"]
