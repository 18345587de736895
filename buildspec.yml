# Build an image, gate it, and release it only if it was approved. docs/codebuild.md has the project's settings.
version: 0.2

env:
  shell: bash
  # The project's own variables override these.
  variables:
    # What pip installs. Empty if the build's image already has traingate.
    INSTALL: ".[sdk,sign] --group test"
    PROCESSOR: "cpu"
    # A folder with a Dockerfile of your own. Empty for the image of `traingate build`.
    BUILD_CONTEXT: ""
    # Empty to gate with no policy.
    POLICY: "test/gate.toml"
    # HOST/REPOSITORY, with no tag. Empty to gate without releasing.
    RELEASE_REPOSITORY: ""
    # awskms:KEY, or the path of a private PEM key.
    SIGNING_KEY: ""
    # The path of the public key. Not needed with KMS.
    PUBLIC_KEY: ""
  exported-variables:
    - RELEASED_IMAGE

batch:
  fast-fail: false
  # A matrix cannot mix environment types, and a graph can.
  build-graph:
    - identifier: cpu
      env:
        type: LINUX_CONTAINER
        compute-type: BUILD_GENERAL1_MEDIUM
        privileged-mode: true
        variables:
          PROCESSOR: "cpu"
    - identifier: gpu
      depend-on:
        - cpu
      env:
        type: LINUX_GPU_CONTAINER
        compute-type: BUILD_GENERAL1_SMALL
        privileged-mode: true
        variables:
          PROCESSOR: "gpu"

phases:
  install:
    on-failure: ABORT
    runtime-versions:
      python: "3.12"
    commands:
      - |
        if [ -n "$INSTALL" ]; then
          read -ra packages <<<"$INSTALL" &&
          venv=$(mktemp -d) &&
          python3 -m venv "$venv" &&
          export PATH="$venv/bin:$PATH" &&
          pip install --quiet 'pip>=25.1' &&
          pip install --quiet "${packages[@]}"
        fi

  pre_build:
    on-failure: ABORT
    commands:
      - rm -rf traingate-report
      - export CANDIDATE="traingate-candidate:$PROCESSOR-build-$CODEBUILD_BUILD_NUMBER"
      - export LATEST="${RELEASE_REPOSITORY:+$RELEASE_REPOSITORY:$PROCESSOR-latest}"
      # A pull request is gated against the last release, but is neither signed nor released.
      - |
        case "${CODEBUILD_WEBHOOK_EVENT:-}" in
          PULL_REQUEST_*) export RELEASE="" ;;
          *) export RELEASE="${RELEASE_REPOSITORY:+$RELEASE_REPOSITORY:$PROCESSOR-build-$CODEBUILD_BUILD_NUMBER}" ;;
        esac
      - |
        case "$SIGNING_KEY" in
          awskms:* | arn:*) export PUBLIC_KEY="${PUBLIC_KEY:-$SIGNING_KEY}" ;;
        esac
      - |
        if [ -n "$RELEASE" ] && { [ -z "$SIGNING_KEY" ] || [ -z "$PUBLIC_KEY" ]; }; then
          echo "To release, set SIGNING_KEY, and PUBLIC_KEY too unless the key is in KMS." >&2
          false
        fi

  # No on-failure here: by default CodeBuild goes on after a failure, and publishes the reports.
  build:
    commands:
      - |
        if [ -n "$BUILD_CONTEXT" ]; then
          docker build --tag "$CANDIDATE" "$BUILD_CONTEXT"
        else
          traingate build "$PROCESSOR" --tag "$CANDIDATE"
        fi
      - >-
        traingate check "$CANDIDATE" --report-dir traingate-report
        ${POLICY:+--config "$POLICY"}
        ${LATEST:+--baseline-if-exists "$LATEST"}
        ${RELEASE:+--sign "$SIGNING_KEY"}

  # This phase runs after a failed gate too. Two things keep a rejected image in: the variable, and the
  # signed verdict that `promote` verifies.
  post_build:
    commands:
      - |
        if [ "$CODEBUILD_BUILD_SUCCEEDING" != 1 ]; then
          echo "The image was not approved, so nothing is released."
        elif [ -z "$RELEASE" ]; then
          echo "The image was approved. This build does not release."
        else
          proof=(--attestation traingate-report/attestation.json --key "$PUBLIC_KEY" ${POLICY:+--policy "$POLICY"})
          pinned=$(traingate promote "$CANDIDATE" "$RELEASE" "${proof[@]}") &&
          traingate promote "$CANDIDATE" "$LATEST" "${proof[@]}" --replace &&
          export RELEASED_IMAGE="$pinned"
        fi

reports:
  gate:
    base-directory: traingate-report
    files:
      - junit.xml
    file-format: JUNITXML

artifacts:
  base-directory: traingate-report
  files:
    - "**/*"
