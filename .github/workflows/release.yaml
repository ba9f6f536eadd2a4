# Publishes and attests a release. This workflow has never run: only actionlint has checked it.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
      # These two let the job sign attestations, and store them.
      id-token: write
      attestations: write
    env:
      VERSION: ${{ github.ref_name }}
      # Without the runner's paths in them, anyone with the same Go can build the same binaries.
      GOFLAGS: -trimpath
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          # This is the newest patch of the minor version in go.mod, which has the security fixes.
          go-version: "1.26"
          check-latest: true
          # A release must take nothing from a cache that other jobs have written.
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Write the release
        # A registry takes names in lower case only.
        run: make dist "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}"
      - name: Push the image and the chart
        id: push
        env:
          TOKEN: ${{ github.token }}
        run: |
          PATH=$(hack/need.sh checkers helm):$(hack/need.sh packagers crane):$PATH
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          image=$(make --silent push)
          charts=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts
          helm push "dist/secret-courier-${VERSION#v}.tgz" "oci://$charts"
          chart_digest=$(crane digest "$charts/secret-courier:${VERSION#v}")
          {
            echo "image=${image%%:*}"
            echo "image-digest=${image#*@}"
            echo "chart=$charts/secret-courier"
            echo "chart-digest=$chart_digest"
            for arch in amd64 arm64; do
              digest=$(crane digest --platform "linux/$arch" "$image")
              echo "$arch-digest=$digest"
            done
          } >>"$GITHUB_OUTPUT"
      - name: Attest the files
        uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - name: Attest the image
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.push.outputs.image }}
          subject-digest: ${{ steps.push.outputs.image-digest }}
          push-to-registry: true
      - name: Attest the chart
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.push.outputs.chart }}
          subject-digest: ${{ steps.push.outputs.chart-digest }}
          push-to-registry: true
      - name: Attest the SBOM of the image for amd64
        uses: actions/attest-sbom@v3
        with:
          subject-name: ${{ steps.push.outputs.image }}
          subject-digest: ${{ steps.push.outputs.amd64-digest }}
          sbom-path: dist/secret-courier_${{ github.ref_name }}_linux_amd64.spdx.json
          push-to-registry: true
      - name: Attest the SBOM of the image for arm64
        uses: actions/attest-sbom@v3
        with:
          subject-name: ${{ steps.push.outputs.image }}
          subject-digest: ${{ steps.push.outputs.arm64-digest }}
          sbom-path: dist/secret-courier_${{ github.ref_name }}_linux_arm64.spdx.json
          push-to-registry: true
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          gh release create "$VERSION" dist/* --verify-tag --title "$VERSION" --prerelease="$PRERELEASE" \
            --notes "See [the changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$VERSION/CHANGELOG.md)."
