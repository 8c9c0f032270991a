# Builds an image to copy /drainit from, with only podman or Docker. See docs/releases.md.

FROM debian:bookworm-slim AS build
WORKDIR /src
COPY tools/setup tools/
RUN tools/setup build
COPY . .
RUN cmake -S . -B build && cmake --build build -j "$(nproc)"
RUN tools/notices glibc /usr/share/doc/libc6/copyright libstdc++ /usr/share/doc/libstdc++6/copyright \
      >third-party-notices.txt

FROM scratch
COPY --from=build /src/build/drainit /src/LICENSE /src/third-party-notices.txt /
ENTRYPOINT ["/drainit"]
