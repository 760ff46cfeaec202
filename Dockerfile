FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The certificates are for S3, PostgreSQL and model providers over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/alsike /usr/local/bin/
RUN useradd --uid 10001 --no-create-home alsike && install -d -o alsike /models /cache
USER 10001
ENV XDG_CACHE_HOME=/cache ALSIKE_MODELS=/models ALSIKE_HOST=0.0.0.0 ALSIKE_PORT=8000
# /cache keeps downloaded models and the answers that `enrich` has paid for.
VOLUME /models /cache
EXPOSE 8000
# Bash can open a socket, which spares the image an HTTP client.
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
  CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/$ALSIKE_PORT && printf 'GET /health HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q running <&3"]
ENTRYPOINT ["alsike"]
CMD ["serve"]
