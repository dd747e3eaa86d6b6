# From the repository's root: docker build -f deploy/Dockerfile -t anomaly-worker .
FROM python:3.11-slim AS build
WORKDIR /src
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY requirements.lock ./
RUN python -m venv --without-pip /app \
    && pip --python /app/bin/python install -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY worker worker
COPY deploy/entrypoint /app/bin/entrypoint
RUN pip --python /app/bin/python install --no-deps .
# Compiles the detector now, so that a container need not. -P keeps /src off Python's path.
RUN NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/app/numba /app/bin/python -P -m worker.demo.precompile \
    && chmod -R a+rX /app/numba \
    && chmod 755 /app/bin/entrypoint

FROM python:3.11-slim
COPY --from=build /app /app
ENV PATH=/app/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["/app/bin/entrypoint"]
CMD ["run", "--config", "/etc/anomaly-worker/settings.yaml"]
