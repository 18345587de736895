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
    # The base of `traingate build`. Docker Hub often refuses CodeBuild's shared addresses.
    BASE_IMAGE: "public.ecr.aws/docker/library/debian:bookworm-slim"
    # Empty for the policy that `traingate check` finds by itself, if there is one.
    POLICY: "test/gate.toml"
    # HOST/REPOSITORY, with no tag. Empty to gate without releasing.
    RELEASE_REPOSITORY: ""
    # The one branch that releases. Needed with RELEASE_REPOSITORY.
    RELEASE_BRANCH: ""
    # The branch that a source from CodePipeline or S3 came from, as CodeBuild is not told.
    SOURCE_BRANCH: ""
    # awskms:KEY, or the path of a private PEM key.
    SIGNING_KEY: ""
    # The path of the public key. Not needed with KMS.
    PUBLIC_KEY: ""
    # "true" to publish each approval for cosign too.
    SIGN_FOR_COSIGN: "false"
    # The key for that, best not the one that signs rejections too. Empty for SIGNING_KEY.
    COSIGN_KEY: ""
    # "grype" for syft and Grype, or a command that writes scan/vulnerabilities.json. Empty for no scan.
    SCAN: ""
    SYFT_URL: "https://github.com/anchore/syft/releases/download/v1.44.0/syft_1.44.0_linux_amd64.tar.gz"
    SYFT_SHA256: "0e91737aee2b5baf1d255b959630194a302335d848ff97bb07921eb6205b5f5a"
    GRYPE_URL: "https://github.com/anchore/grype/releases/download/v0.110.0/grype_0.110.0_linux_amd64.tar.gz"
    GRYPE_SHA256: "aaa98d27d2d7efd9317c6a1ad6d9b15f3e65bab320e7d03bde41e251387bb71c"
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
      # What is being built? A branch's ref, words for something else, or nothing where that cannot be told.
      - |
        export WANTED="refs/heads/${RELEASE_BRANCH#refs/heads/}"
        version=${CODEBUILD_SOURCE_VERSION:-}
        tip=$(git rev-parse --verify --quiet "refs/remotes/origin/${WANTED#refs/heads/}" 2>/dev/null || true)
        commit=$(git rev-parse --verify --quiet HEAD 2>/dev/null || true)
        case "${CODEBUILD_WEBHOOK_EVENT:-}:${CODEBUILD_WEBHOOK_TRIGGER:-}" in
          PUSH:*) built=${CODEBUILD_WEBHOOK_HEAD_REF:-} ;;
          PULL_REQUEST_MERGED:*)
            built=${CODEBUILD_WEBHOOK_BASE_REF:-} merge=${CODEBUILD_WEBHOOK_MERGE_COMMIT:-${tip:-$version}}
            resolved=${CODEBUILD_RESOLVED_SOURCE_VERSION:-$commit}
            # The pull request's own last commit may lack part of the branch. Either id may be abbreviated.
            [[ $built != "$WANTED" || $resolved == "$merge"* || $merge == "$resolved"* ]] || built="" ;;
          # A task of a batch that a webhook started has the trigger, and may lack the event.
          :branch/*) built="refs/heads/${CODEBUILD_WEBHOOK_TRIGGER#branch/}" ;;
          :tag/*) built="refs/tags/${CODEBUILD_WEBHOOK_TRIGGER#tag/}" ;;
          :*)
            if [[ ${CODEBUILD_INITIATOR:-} == codepipeline/* || $version == arn:* ||
                  ${CODEBUILD_SOURCE_REPO_URL:-} == s3://* ]]; then
              # A pipeline's variable that was not resolved arrives as #{...}.
              [[ $SOURCE_BRANCH == [!#]* ]] && built="refs/heads/${SOURCE_BRANCH#refs/heads/}" || built=""
            elif [[ $version == "$WANTED" || "refs/heads/$version" == "$WANTED" ]]; then
              # A tag can have the branch's name.
              [[ ${tip:-$commit} == "$commit" ]] && built=$WANTED || built=""
            elif [[ $version =~ ^$|^[0-9a-f]{7,64}$|\^\{ ]]; then
              # The default branch, a retry and a batch's task come with a commit at most.
              [[ $tip == "$commit" ]] && built=${tip:+$WANTED} || built=${tip:+the commit $commit}
            else
              built="the source version $version"
            fi ;;
          *) built="the event $CODEBUILD_WEBHOOK_EVENT" ;;
        esac
        export BUILT="$built"
      # Every build is gated. One that may have been meant to release, and cannot, fails at its end.
      - |
        export RELEASE="" WHY_NOT="" IN_DOUBT=""
        if [ -z "$RELEASE_REPOSITORY" ]; then
          WHY_NOT="RELEASE_REPOSITORY is empty."
        elif [[ -z $RELEASE_BRANCH && $BUILT != "the event "* && $BUILT != refs/tags/* ]]; then
          IN_DOUBT=yes WHY_NOT="RELEASE_BRANCH is empty. Set it to the branch that releases, such as main."
        elif [ -z "$BUILT" ]; then
          IN_DOUBT=yes WHY_NOT="Nothing shows whether its source is $WANTED. To release, push to that branch,"
          WHY_NOT+=" or start a new build with it as the source version. From CodePipeline or S3, set SOURCE_BRANCH."
        elif [ "$BUILT" != "$WANTED" ]; then
          WHY_NOT="It is for $BUILT, and only the head of ${RELEASE_BRANCH:-the release branch} is released."
        else
          RELEASE="$RELEASE_REPOSITORY:$PROCESSOR-build-$CODEBUILD_BUILD_NUMBER"
        fi
      - |
        case "$SIGNING_KEY" in
          awskms:* | arn:*) export PUBLIC_KEY="${PUBLIC_KEY:-$SIGNING_KEY}" ;;
        esac
      - |
        if [ -n "$RELEASE" ] && { [ -z "$SIGNING_KEY" ] || [ -z "$PUBLIC_KEY" ]; }; then
          echo "To release, set SIGNING_KEY, and PUBLIC_KEY too unless the key is in KMS." >&2
          false
        fi
      - |
        if [[ ! $SIGN_FOR_COSIGN =~ ^(true|false|)$ ]]; then
          echo "SIGN_FOR_COSIGN is $SIGN_FOR_COSIGN. Set it to true or false." >&2
          false
        fi
      - |
        echo "${RELEASE:+If approved, the image is released as $RELEASE.}${WHY_NOT:+This build does not release. $WHY_NOT}"

  # No on-failure here: by default CodeBuild goes on after a failure, and publishes the reports.
  build:
    commands:
      - |
        if [ -n "$BUILD_CONTEXT" ]; then
          BUILDX_NO_DEFAULT_ATTESTATIONS=1 docker build --tag "$CANDIDATE" "$BUILD_CONTEXT"
        else
          traingate build "$PROCESSOR" --tag "$CANDIDATE" ${BASE_IMAGE:+--base-image "$BASE_IMAGE"}
        fi
      - '[ -z "$SCAN" ] || { mkdir -p scan && rm -f scan/sbom.json scan/vulnerabilities.json; }'
      # The scanners run in containers that get no key, none of our variables and no Docker socket.
      - |
        [ "$SCAN" != grype ] || bash -euo pipefail <<'END'
        work=$(mktemp -d) scanners=""
        trap 'rm -rf "$work"; [ -z "$scanners" ] || docker rmi "$scanners" >/dev/null' EXIT
        mkdir -p "$work"/{root/tmp,root/etc/ssl/certs,files}
        unpack() {
          curl --fail --silent --show-error --location --retry 3 --output "$work/download" "$1"
          sha256sum --check --status <<<"$2  $work/download" || {
            echo "$1 does not have the SHA-256 $2, so it is not run. Pin the checksum that its makers publish." >&2
            return 1
          }
          tar --extract --gzip --no-same-owner --file "$work/download" --directory "$work/root"
        }
        unpack "$SYFT_URL" "$SYFT_SHA256"
        unpack "$GRYPE_URL" "$GRYPE_SHA256"
        cp /etc/ssl/certs/ca-certificates.crt "$work/root/etc/ssl/certs/"
        scanners=$(tar --create --directory "$work/root" . | docker import -)
        docker save --output "$work/files/image.tar" "$CANDIDATE"
        run=(docker run --rm --security-opt no-new-privileges --env HOME=/tmp)
        "${run[@]}" --network none --volume "$work/files:/files" --env SYFT_CHECK_FOR_APP_UPDATE=false \
          --env SYFT_FILE_METADATA_SELECTION=none "$scanners" /syft docker-archive:/files/image.tar \
          --output syft-json=/files/syft.json --output cyclonedx-json >scan/sbom.json
        # Grype downloads its database, so it gets the network, but only the list of packages.
        "${run[@]}" --interactive --env GRYPE_CHECK_FOR_APP_UPDATE=false "$scanners" /grype --output json \
          <"$work/files/syft.json" >scan/vulnerabilities.json
        END
      - |
        [[ $SCAN == "" || $SCAN == grype ]] || (
          unset "${!AWS_@}" SIGNING_KEY PUBLIC_KEY COSIGN_KEY && AWS_EC2_METADATA_DISABLED=true bash -euo pipefail -c "$SCAN"
        )
      - |
        if [[ -n $SCAN && ! -s scan/vulnerabilities.json ]]; then
          echo "The scan wrote no scan/vulnerabilities.json. Set SCAN to grype, or to a command that does." >&2
          false
        fi
      - >-
        traingate check "$CANDIDATE" --report-dir traingate-report
        ${POLICY:+--config "$POLICY"}
        ${LATEST:+--baseline-if-exists "$LATEST"}
        ${RELEASE:+--sign "$SIGNING_KEY"}
      # The verdict has the digest of each file that the gate read as evidence.
      - |
        was_read() { grep --quiet "sha256:$(sha256sum <"$1" | cut -c -64)" traingate-report/report.json; }
        if [ -n "$SCAN" ] && ! was_read scan/vulnerabilities.json; then
          rm -f traingate-report/attestation.json
          echo "The gate did not read the scan. Name scan/vulnerabilities.json as the policy's" \
            "vulnerabilities.report, and leave the check image.vulnerabilities on." >&2
          false
        elif [[ -n $SCAN && -f scan/sbom.json ]] && ! was_read scan/sbom.json; then
          echo "The SBOM is not kept. To keep it, name scan/sbom.json as the policy's vulnerabilities.sbom."
        fi

  # This phase runs after a failed gate too. Two things keep a rejected image in: the variable, and the
  # signed verdict that `promote` verifies.
  post_build:
    commands:
      - |
        if [ "$CODEBUILD_BUILD_SUCCEEDING" != 1 ]; then
          echo "The image was not approved, so nothing is released."
        elif [ -z "$RELEASE" ]; then
          echo "The image was approved, but this build does not release. $WHY_NOT"
          [ -z "$IN_DOUBT" ]
        else
          proof=(--attestation traingate-report/attestation.json --key "$PUBLIC_KEY" ${POLICY:+--policy "$POLICY"})
          [ "$SIGN_FOR_COSIGN" = true ] && cosign=(--sign "${COSIGN_KEY:-$SIGNING_KEY}") || cosign=()
          pinned=$(traingate promote "$CANDIDATE" "$RELEASE" "${proof[@]}" "${cosign[@]}") &&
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
