# GO_IMAGE needs Go, a shell and CA certificates. Override either image where the
# default cannot be pulled, or is not allowed. Podman wants a full name.
ARG GO_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=scratch

# Go cross-compiles, so no platform needs emulation.
FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build \
    -ldflags "-s -w -X github.com/secret-courier/secret-courier/pkg/cli.version=$VERSION" \
    -o /out/secret-courier ./cmd/secret-courier

# hack/image writes the same image for make dist. make e2e-dockerfile compares the two.
FROM ${BASE_IMAGE}
ARG VERSION=dev
LABEL org.opencontainers.image.title=secret-courier org.opencontainers.image.version=$VERSION
# For clusters whose kubeconfig names no CA.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/secret-courier /usr/local/bin/secret-courier
ENV PATH=/usr/local/bin:/usr/bin:/bin
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/secret-courier"]
CMD ["run"]
