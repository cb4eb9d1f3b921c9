FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH TWINRANK_CACHE_DIR=/opt/models
WORKDIR /src
RUN python -m venv /opt/venv \
    && pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
COPY requirements.lock ./
RUN pip install --no-deps -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY config config
# Both embedders and the reranker are converted now, at their pinned revisions,
# so that a container starts in seconds and needs no network.
RUN pip install --no-deps . && twinrank prepare

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 10001 twinrank && install -d -o twinrank -m 700 /data
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=twinrank /opt/models /opt/models
COPY config /etc/twinrank
ENV PATH=/opt/venv/bin:$PATH \
    TWINRANK_DATA_DIR=/data \
    TWINRANK_CONFIG_DIR=/etc/twinrank \
    TWINRANK_CACHE_DIR=/opt/models
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["twinrank"]
CMD ["serve", "--host", "0.0.0.0"]
