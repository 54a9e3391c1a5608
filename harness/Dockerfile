# From the top of the repository: docker build -f harness/Dockerfile .
FROM rust:1.95.0-slim-bookworm AS build
# The toxiproxy feature links OpenSSL.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libssl-dev pkg-config \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --features toxiproxy \
    && cp target/release/lockstorm /usr/local/bin/

FROM debian:12.12-slim
# With redis-server the image also runs scenarios that need private servers.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 lockstorm
COPY --from=build /usr/local/bin/lockstorm /usr/local/bin/
USER 10001
WORKDIR /home/lockstorm
ENTRYPOINT ["lockstorm"]
