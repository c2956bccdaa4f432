name: Benchmarks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# torch is installed twice, here and in asv's environment, and two CUDA builds would fill a runner's disk.
# pip prefers this index's 2.13.0+cpu to PyPI's 2.13.0.
env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  compare:
    name: Fail on a regression
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Both commits run on one machine. Shared runners are noisy, hence the wider factor.
      - name: Compare with the state before this push, or with the pull request's base
        env:
          BEFORE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          git show-ref --quiet refs/heads/main || git branch main origin/main
          git cat-file -e "$BEFORE^{commit}" 2> /dev/null || BEFORE=HEAD~1
          make bench-compare MACHINE=github BASE="$BEFORE" FACTOR=1.25

  history:
    name: Keep the results
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    concurrency: benchmark-history
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Check out the branch of results
        run: |
          if git show-ref --quiet refs/remotes/origin/asv-results; then
            git worktree add .asv/results asv-results
          else
            git worktree add --orphan -b asv-results .asv/results
          fi
      - name: Measure the new commits
        run: make bench-history MACHINE=github
      - name: Push the results
        if: ${{ !cancelled() }}
        working-directory: .asv/results
        run: |
          git add --all
          git diff --cached --quiet && exit
          git -c user.name=github-actions -c user.email=github-actions@github.com commit -m "Measure up to $GITHUB_SHA"
          git push origin asv-results
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: asv-site
          path: .asv/html
          include-hidden-files: true
