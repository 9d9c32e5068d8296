name: book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      data:
        description: Publish the book to Pages, built on these data
        type: choice
        options: [literature, demo]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.14", "3.15"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Fetch the literature and the reference values, and test
        run: .ci/fetch && make test test-slow
        env:
          GPC_NB_DATA: ${{ runner.temp }}/data

  publish:
    if: github.event_name == 'workflow_dispatch'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make book DATA="$DATA"
        env:
          DATA: ${{ inputs.data }}
      # Only html/ goes out. For the literature data it holds scores and figures, and no row-level file.
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - id: deploy
        uses: actions/deploy-pages@v5
