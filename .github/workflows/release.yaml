# A tag such as v0.1.0 drafts a release with the operator's images, the chart and the command line.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  command-line:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-14, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --path operator/cli --root package
          cp LICENSE package/bin
          mkdir dist
          tar -C package/bin -czf "dist/tailhold-$GITHUB_REF_NAME-$PLATFORM.tar.gz" .
      - uses: actions/upload-artifact@v4
        with:
          name: dist-command-line-${{ matrix.platform }}
          path: dist

  image:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          image=tailhold:${GITHUB_REF_NAME#v}
          docker build --tag "$image" .
          test "$(docker run --rm "$image" --version)" = "tailhold-operator ${GITHUB_REF_NAME#v}"
          mkdir dist
          docker save --output "dist/tailhold-image-$GITHUB_REF_NAME-$PLATFORM.tar" "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-image-${{ matrix.platform }}
          path: dist

  publish:
    needs: [test, command-line, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm package charts/tailhold --destination dist --version "${GITHUB_REF_NAME#v}" --app-version "${GITHUB_REF_NAME#v}"
          cd dist
          sha256sum tailhold-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag ./*
