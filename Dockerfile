FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/retention-console \
    && /opt/retention-console/bin/pip install --no-cache-dir --constraint constraints.txt ".[all]"

FROM python:3.11-slim-bookworm
# The SQL Server drivers link against these.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgssapi-krb5-2 libltdl7 libodbc2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin retention \
    && install --directory --owner retention --group retention --mode 700 /data
COPY --from=build /opt/retention-console /opt/retention-console

ENV PATH=/opt/retention-console/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RETENTION_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["retention-console"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
