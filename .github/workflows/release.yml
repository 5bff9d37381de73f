name: Release tests

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test-release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: | # Colab's, then the default
            3.13
            3.11
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make test-release
