# Releases the version in Cargo.toml. Its tag is one commit past the branch: that commit pins the Action and the GitLab
# component to the image, and the branch goes on building from the Dockerfile. See docs/guides/releases.md.
name: release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

env:
  REGISTRY: ghcr.io

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      tag: ${{ steps.names.outputs.tag }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          fetch-depth: 0
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - id: names
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq --raw-output '.packages[0].version')
          if git rev-parse --quiet --verify "refs/tags/v$version"; then
            echo "v$version is released already: raise the version in Cargo.toml" >&2
            exit 1
          fi
          printf 'tag=%s\nimage=%s\n' "v$version" "$REGISTRY/${GITHUB_REPOSITORY,,}:$version" >>"$GITHUB_OUTPUT"
      - run: .ci/run

  linux:
    needs: check
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: x86_64 }
          - { runner: ubuntu-24.04-arm, arch: aarch64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      FS_REVIEW_RELEASE_ACTION: ${{ github.repository }}@${{ needs.check.outputs.tag }}
      FS_REVIEW_RELEASE_IMAGE: ${{ needs.check.outputs.image }}
      IMAGE: ${{ needs.check.outputs.image }}-${{ matrix.arch }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # The binary holds the component that `init` writes. It names the image by tag, since the digest depends on the binary.
      - run: .ci/pin-image "$FS_REVIEW_RELEASE_IMAGE"
      - run: |
          docker build --build-arg FS_REVIEW_RELEASE_ACTION --build-arg FS_REVIEW_RELEASE_IMAGE \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - run: docker run --rm --interactive "$IMAGE" review --patch - <examples/refunds.patch
      - run: |
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/fs-review" .
          tar czf "fs-review-$ARCH-unknown-linux-gnu.tar.gz" fs-review LICENSE
      - run: docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN" && docker push "$IMAGE"
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: linux-${{ matrix.arch }}
          path: fs-review-*.tar.gz

  macos:
    needs: check
    runs-on: macos-15
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      FS_REVIEW_RELEASE_ACTION: ${{ github.repository }}@${{ needs.check.outputs.tag }}
      FS_REVIEW_RELEASE_IMAGE: ${{ needs.check.outputs.image }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/pin-image "$FS_REVIEW_RELEASE_IMAGE"
      - run: rustup toolchain install 1.95 --profile minimal && cargo +1.95 build --release --locked
      - run: target/release/fs-review review --patch examples/refunds.patch
      - run: tar czf fs-review-aarch64-apple-darwin.tar.gz LICENSE -C target/release fs-review
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: macos
          path: fs-review-*.tar.gz

  # A tag can be pushed only once. What follows it is in other jobs, so that "Re-run failed jobs" can finish a release.
  tag:
    needs: [check, linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.check.outputs.image }}
      TAG: ${{ needs.check.outputs.tag }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Join the images
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-x86_64" "$IMAGE-aarch64"
      - name: Pin the image and tag
        run: |
          digest=$(docker buildx imagetools inspect "$IMAGE" --format '{{json .Manifest}}' | jq --exit-status --raw-output .digest)
          .ci/pin-image "$IMAGE@$digest"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --all --message "Pin $TAG to its image"
          gh auth setup-git
          git push origin "HEAD:refs/tags/$TAG"

  binaries:
    needs: [check, tag]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "{linux-*,macos}"
          merge-multiple: true
      - name: Publish the binaries
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$TAG" --repo "$GITHUB_REPOSITORY" --verify-tag --title "$TAG" \
            --notes "See the [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$TAG/CHANGELOG.md)." -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ needs.check.outputs.tag }}

  # A runner pulls an Action's image without logging in. A new package can be private, and no API makes it public.
  public:
    needs: [check, tag]
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Read the image without logging in
        run: |
          if ! docker buildx imagetools inspect "$IMAGE"; then
            echo "::error::The tag exists, but other jobs cannot pull $IMAGE. Make the package public in its settings."
            exit 1
          fi
        env:
          IMAGE: ${{ needs.check.outputs.image }}
