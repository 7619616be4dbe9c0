# Reviews each pull request, and hears replies to the findings. Copy it to .github/workflows/.
#
# A job keeps no history: Galley reads the earlier rounds from its own summary on the pull request.
# This file has not been run on GitHub.
name: Galley review

on:
  pull_request:
  pull_request_review_comment:
    types: [created]

permissions:
  contents: read # GitHub may want `write` before it lets a job resolve a thread; the reply is posted either way
  pull-requests: write

# Two jobs at once would both post the same findings.
concurrency: galley-review-${{ github.event.pull_request.number }}

jobs:
  review:
    # A fork's pull request gets no secrets and cannot be commented on.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # The base, with all its history. Galley fetches the pull request itself.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          fetch-depth: 0
      # Set the repository variables GALLEY_GIT_URL and GALLEY_REV to Galley's source and a commit of it.
      - name: Install Galley and Claude Code
        run: |
          cargo install --locked --git "$GALLEY_GIT_URL" --rev "$GALLEY_REV" galley
          npm install --global @anthropic-ai/claude-code
        env:
          GALLEY_GIT_URL: ${{ vars.GALLEY_GIT_URL }}
          GALLEY_REV: ${{ vars.GALLEY_REV }}
      # No --checks: that would run the pull request's code beside these keys.
      - name: Review
        run: galley review --pr "$NUMBER" --post
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          GH_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
