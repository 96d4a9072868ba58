# From the project's root:
#   npm ci && docker build -f deploy/Dockerfile -t REPOSITORY:TAG .
# `npm ci` builds dist/, which is plain JavaScript and so suits any architecture.
ARG BASE_IMAGE=docker.io/library/node:24-slim
FROM ${BASE_IMAGE}

COPY package.json LICENSE /app/
COPY dist /app/dist
# The modes of copied files depend on the builder's umask.
RUN chmod -R a+rX /app && chmod 755 /app/dist/lastcall.js && \
    mkdir -p /usr/local/bin && ln -s /app/dist/lastcall.js /usr/local/bin/lastcall

# Numeric, so that a kubelet can tell that it is not root. lastcall writes no file, so the root can be read-only.
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/lastcall.js"]
CMD ["--help"]
