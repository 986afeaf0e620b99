# From the repository's root: docker build -f deploy/Dockerfile -t tally .
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN mkdir -p /out/data && \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/tally ./cmd/tally

FROM scratch
# The roots are for backups to S3, and `tally import rediss://...`.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tally /usr/local/bin/tally
# A new named volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV TALLY_DATA=/data \
    TALLY_LISTEN=0.0.0.0:6379 \
    TALLY_PEER_LISTEN=0.0.0.0:7379 \
    TALLY_GOSSIP_LISTEN=0.0.0.0:7946 \
    TALLY_HTTP_LISTEN=0.0.0.0:8379
EXPOSE 6379 7379 7946 7946/udp 8379
ENTRYPOINT ["tally"]
CMD ["serve"]
