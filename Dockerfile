# A worker, or the console, of a fleet. Checks see the tools of this image, so add your projects' own to it.
FROM python:3.15-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git ripgrep \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[fleet]'

RUN useradd --create-home longrein && install -d -o longrein -m 700 /var/lib/longrein /var/lib/longrein/state
USER longrein
ENV LONGREIN_HOME=/var/lib/longrein
# Overlays cannot be made on a container's own disk.
VOLUME /var/lib/longrein/state

ENTRYPOINT ["longrein"]
CMD ["worker"]
