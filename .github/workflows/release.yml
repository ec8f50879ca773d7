name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: apt-get update && apt-get install -y --no-install-recommends rpm umoci
      - run: scripts/release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
      # In turn, since both builds have the chart and the manifest.
      - run: for build in */; do cp "$build"firstfault* .; done
      - run: sha256sum firstfault* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes firstfault* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
