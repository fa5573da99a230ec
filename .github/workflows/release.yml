# Releases the version in Cargo.toml. Its tag is one commit past the branch: that commit pins the Action and the GitLab
# component to the image, and the branch goes on building from the Dockerfile.
name: release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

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
      version: ${{ steps.names.outputs.version }}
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
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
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
      IMAGE: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}-${{ matrix.arch }}
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - run: docker run --rm --interactive "$IMAGE" review --patch - <examples/refunds.patch
      - run: |
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/fs-review" .
          tar czf "fs-review-$ARCH-unknown-linux-gnu.tar.gz" fs-review LICENSE
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN" && docker push "$IMAGE"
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
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && cargo +1.95 build --release --locked
      - run: target/release/fs-review review --patch examples/refunds.patch
      - run: tar czf fs-review-aarch64-apple-darwin.tar.gz LICENSE -C target/release fs-review
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: macos
          path: fs-review-*.tar.gz

  publish:
    needs: [check, linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}
      TAG: v${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          pattern: "{linux-*,macos}"
          merge-multiple: true
      - name: Join the images
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE" "$IMAGE-x86_64" "$IMAGE-aarch64"
      - name: Pin the image and tag
        run: |
          pinned="$IMAGE@$(docker buildx imagetools inspect "$IMAGE" --format '{{json .Manifest}}' | jq --raw-output .digest)"
          sed -i "s|^  image: Dockerfile$|  image: docker://$pinned|" action.yml
          sed -i "s|default: .FS_REVIEW_IMAGE$|default: $pinned|" gitlab-ci-component.yml templates/fs-review.yml
          test "$(git diff --name-only | wc -l)" -eq 3
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --all --message "Pin $TAG to its image"
          gh auth setup-git
          git push origin "HEAD:refs/tags/$TAG"
      - name: Publish the binaries
        working-directory: dist
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$TAG" --verify-tag --generate-notes -- *
