# From the top of the repository: docker build -f deploy/Dockerfile -t xpledger:0.2.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock build.rs ./
COPY schemas schemas
COPY benches benches
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
# Debian withdraws a package's older versions, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libcurl4 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/target/release/xpledger /usr/local/bin/
USER 65534
# Beyond loopback, the player and curve routes need XPLEDGER_HTTP__TOKEN, or XPLEDGER_HTTP__OPEN=true.
ENV XPLEDGER_HTTP__LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["xpledger"]
CMD ["run"]
