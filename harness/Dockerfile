# From the top of the repository: docker build -f harness/Dockerfile .
# Add `--target peers` for an image that can also build the drivers of the other libraries.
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

FROM debian:12.12-slim AS runtime
# With redis-server the image also runs scenarios that need private servers.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 lockstorm
COPY --from=build /usr/local/bin/lockstorm /usr/local/bin/
USER 10001
WORKDIR /home/lockstorm
ENTRYPOINT ["lockstorm"]

FROM runtime AS peers
USER 0
# The JDK's package fails to install where the slim image has left out this folder.
RUN mkdir -p /usr/share/man/man1 \
    && apt-get update \
    && apt-get install -y --no-install-recommends default-jdk-headless gcc libc6-dev libfaketime maven python3-venv \
    && rm -rf /var/lib/apt/lists/*
# Debian's Go, Node.js and Rust are too old for the drivers.
COPY --from=golang:1.26-bookworm /usr/local/go /usr/local/go
COPY --from=node:22-bookworm-slim /usr/local /opt/node
COPY --from=build /usr/local/rustup /usr/local/rustup
COPY --from=build /usr/local/cargo/bin /usr/local/cargo/bin
ENV RUSTUP_HOME=/usr/local/rustup \
    PATH=/usr/local/go/bin:/opt/node/bin:/usr/local/cargo/bin:$PATH
USER 10001

# The last stage is the one that is built by default.
FROM runtime
