# Copy to .github/workflows/ in the repository that holds your config/ folder.
name: profile check
on:
  pull_request:
    paths: ["config/profiles/**"]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      TWINRANK_URL: ${{ vars.TWINRANK_URL }}
      TWINRANK_API_KEY: ${{ secrets.TWINRANK_REVIEWER_KEY }}
      TWINRANK_SOURCE: ${{ vars.TWINRANK_SOURCE }} # a wheel's or a repository's URL
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --extra-index-url https://download.pytorch.org/whl/cpu "$TWINRANK_SOURCE"
      - name: Every change is in its profile's log
        run: twinrank profile list
      - name: No real regression against the base branch
        run: |
          version=$(git show "$BASE:config/profiles/default.toml" | grep -c '^\[\[changes\]\]')
          twinrank profile check default --against "$version" \
            --collection support --questions questions.jsonl
