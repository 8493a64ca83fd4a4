# .github/workflows/pull-request.yml: checks a pull request, and builds what it changes in the context ci.
name: pull request
on: pull_request
permissions:
  contents: read
env:
  KMRUN_VERSION: latest

jobs:
  # Needs no secret, so it also runs for forks.
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/kmrun/kmrun/cmd/kmrun@$KMRUN_VERSION"
      - run: kmrun validate --offline --junit reports/validate.xml
      - run: kmrun test --junit reports/test.xml
      - run: kmrun km test --junit reports/km.xml
        if: hashFiles('km/*km/*.sql') != ''
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: reports, path: reports}

  build:
    needs: test
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    concurrency: kmrun-ci # all pull requests share the context's schemas
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/kmrun/kmrun/cmd/kmrun@$KMRUN_VERSION"
      - run: kmrun run --context ci --changed-since "origin/$GITHUB_BASE_REF" --defer prod --timeout 30m
        env:
          WAREHOUSE_URL: ${{ secrets.CI_WAREHOUSE_URL }} # a role that can read prod's schemas, and write only ci's
