# Untested: no image has been built from this file. docs/install.md says how it is meant to be used.

# This image has the C and C++ compilers, make, pkg-config and the headers of OpenSSL and zlib.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin freshet

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 tzdata zlib1g \
    && rm -r /var/lib/apt/lists/* \
    && useradd --system --user-group --create-home --home-dir /var/lib/freshet freshet
COPY --from=build /source/target/release/freshet /usr/local/bin/freshet
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/freshet/

USER freshet
WORKDIR /var/lib/freshet
ENV FRESHET_DIR=/var/lib/freshet/node
VOLUME /var/lib/freshet
EXPOSE 7400/tcp 7400/udp
ENTRYPOINT ["freshet"]
CMD ["node"]
