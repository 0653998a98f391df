# The operator's image, for builds that have Docker and a registry. `make image` needs neither.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p tailhold-operator

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/tailhold-operator /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tailhold-operator"]
