# The scheduler, and the minion that it serves. From the top of the checkout:
#
#     packaging/build
#     docker build --file packaging/Dockerfile --tag minion .
FROM scratch
LABEL org.opencontainers.image.title="Minion" \
      org.opencontainers.image.description="Runs Kubernetes pods on Apache Mesos"

COPY build/release/bin/minion build/release/bin/minion-scheduler /usr/bin/
COPY build/release/copyright /usr/share/doc/minion/

# A number, so that a node can check runAsNonRoot.
USER 65532:65532
EXPOSE 10251
ENTRYPOINT ["/usr/bin/minion-scheduler"]
