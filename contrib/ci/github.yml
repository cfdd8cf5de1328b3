# Checks each pull request to a pillar repository. Save it as .github/workflows/pillar.yml,
# and set the repository variable PILLARCTL_URL to where you keep pillarctl for Linux.
name: pillar
on: pull_request
permissions:
  contents: read
  pull-requests: write
  security-events: write
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      ROOTS: pillar
      FLEET: fleet.jsonl
    steps:
      # HEAD is the pull request merged into its base, which is the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Install pillarctl
        env:
          PILLARCTL_URL: ${{ vars.PILLARCTL_URL }}
        run: |
          mkdir -p "$RUNNER_TEMP/bin"
          curl -fsSL "$PILLARCTL_URL" -o "$RUNNER_TEMP/bin/pillarctl"
          chmod +x "$RUNNER_TEMP/bin/pillarctl"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Plan
        run: |
          status=0
          pillarctl plan --roots "$ROOTS" --from HEAD^1 --to HEAD --fleet "$FLEET" --output markdown >"$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md" >>"$GITHUB_STEP_SUMMARY"
          # 10 and 11 are changes, for a person to review.
          case $status in 0 | 10 | 11) ;; *) exit $status ;; esac
      - name: Comment
        # The token of a pull request from a fork can't write.
        if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          if [ -s "$RUNNER_TEMP/plan.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
          fi
      - name: Lint
        if: ${{ !cancelled() }}
        run: |
          pillarctl lint "$ROOTS" --fleet "$FLEET" --output sarif >"$RUNNER_TEMP/lint.sarif" || [ $? = 10 ]
          pillarctl lint "$ROOTS" --fleet "$FLEET"
      # This shows the findings beside their lines, in a repository that has code scanning.
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() }}
        continue-on-error: true
        with:
          sarif_file: ${{ runner.temp }}/lint.sarif
