# One image for every forge. The build image's glibc must be no newer than the base image's.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# A release sets these. They become the defaults of `fs-review init --action` and `--image`.
ARG FS_REVIEW_RELEASE_ACTION
ARG FS_REVIEW_RELEASE_IMAGE
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin fs-review

FROM ${BASE_IMAGE}
# Git's package pulls in 50 MB of Perl, which none of the commands that we run needs.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.so*
COPY LICENSE /usr/share/doc/fs-review/LICENSE
COPY --from=build /src/target/release/fs-review /usr/local/bin/fs-review
# No USER: GitHub's runner mounts files that only root can write in a container.
ENTRYPOINT ["/usr/local/bin/fs-review"]
CMD ["run"]
