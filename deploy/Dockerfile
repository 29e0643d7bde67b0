# From the repository's root: docker build -f deploy/Dockerfile -t precision:0.4.0 .
FROM debian:12-slim AS build
COPY . /src
RUN /src/run package-deb

FROM debian:12-slim
COPY --from=build /src/build/precision_*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends /tmp/precision_*.deb \
 && rm -r /var/lib/apt/lists /tmp/precision_*.deb \
 && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin precision \
 && install -d -o precision -g precision /var/lib/precision
USER 10001:10001
# These addresses are beyond loopback, so the server starts only with credentials or --insecure.
ENV PRECISION_LISTEN=0.0.0.0:50051 PRECISION_HTTP=0.0.0.0:9464
ENV PRECISION_STATE_DIR=/var/lib/precision PRECISION_LOG_FORMAT=json
VOLUME /var/lib/precision
EXPOSE 50051 9464
ENTRYPOINT ["precisiond"]
