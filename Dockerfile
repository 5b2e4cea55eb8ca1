FROM python:3.11-slim-trixie AS build
WORKDIR /source
RUN python -m venv --without-pip /opt/ally
COPY requirements.txt .
RUN pip --python /opt/ally install --no-cache-dir --no-deps --only-binary :all: -r requirements.txt
COPY . .
RUN pip wheel --no-cache-dir --no-deps --wheel-dir dist . \
    && pip --python /opt/ally install --no-cache-dir --no-deps dist/*.whl

FROM python:3.11-slim-trixie
# tini reaps the helpers that a stopped git leaves behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /data --shell /usr/sbin/nologin ally \
    && install -d -o ally -g ally -m 700 /data
COPY --from=build /opt/ally /opt/ally
ENV PATH=/opt/ally/bin:$PATH ALLY_DATA_DIR=/data PORT=3000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=20s CMD ["python", "-I", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "ally"]
CMD ["serve"]
