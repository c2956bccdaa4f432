name: Slow tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# pip prefers this index's CPU build of torch to the far larger CUDA one.
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test-slow
