FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
RUN make CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Release

FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tzdata libbrotli1 libcurl4 \
      libevent-core-2.1-7 libevent-openssl-2.1-7 libevent-pthreads-2.1-7 libexpat1 libgeos-c1v5 \
      libhttp-parser2.9 libjson-c5 liblz4-1 libnghttp2-14 libpcre2-8-0 libprotobuf-c1 libsnappy1v5 \
      libsqlite3-0 libssl3 libstemmer0d libutf8proc2 libzstd1 zlib1g \
 && rm -r /var/lib/apt/lists/* \
 && useradd --uid 10001 mtable \
 && install -d -o mtable /var/lib/mtable /var/cache/mtable
COPY --from=build /src/build/mtable /usr/local/bin/
USER 10001
ENV MTABLE_LISTEN=0.0.0.0:19530 MTABLE_DATA_DIR=/var/lib/mtable MTABLE_CACHE_DIR=/var/cache/mtable
EXPOSE 19530
ENTRYPOINT ["mtable"]
CMD ["serve"]
