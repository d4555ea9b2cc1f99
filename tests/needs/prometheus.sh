# Debian's Prometheus. It is only unpacked, since installing the package would start a system service.
if ! command -v prometheus >/dev/null; then
    say "unpacking prometheus into .tools"
    mkdir -p "$tools/prometheus"
    (
        cd "$tools/prometheus"
        apt-get download -qq prometheus 2>/dev/null || {
            $([ "$(id -u)" = 0 ] || echo sudo) apt-get update -qq && apt-get download -qq prometheus
        }
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x -C "$tools" --strip-components 2 ./usr/bin/prometheus
    )
    rm -r "$tools/prometheus"
fi
