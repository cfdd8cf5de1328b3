# Checks each merge request to a pillar repository. Add it to .gitlab-ci.yml, and set the CI/CD
# variable PILLARCTL_URL to where you keep pillarctl for Linux. With PLAN_TOKEN, a project access
# token with the scope api, the plan is also posted as a comment.
pillar:
  image: buildpack-deps:stable-scm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    ROOTS: pillar
    FLEET: fleet.jsonl
  script:
    - |
      pillarctl=$(mktemp -d)/pillarctl
      curl -fsSL "$PILLARCTL_URL" -o "$pillarctl"
      chmod +x "$pillarctl"
      # In a merged results pipeline, HEAD also has what the target branch has gained.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      status=0
      "$pillarctl" plan --roots "$ROOTS" --from "$base" --to HEAD --fleet "$FLEET" --output markdown >plan.md || status=$?
      cat plan.md
      if [ -n "${PLAN_TOKEN:-}" ] && [ -s plan.md ]; then
        curl -fsS -o /dev/null --header "PRIVATE-TOKEN: $PLAN_TOKEN" --data-urlencode body@plan.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
      "$pillarctl" lint "$ROOTS" --fleet "$FLEET"
      # 10 and 11 are changes, for a person to review.
      case $status in 0 | 10 | 11) ;; *) exit $status ;; esac
  artifacts:
    when: always
    expose_as: pillar plan
    paths: [plan.md]
