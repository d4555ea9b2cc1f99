# Real podman, with a store of its own in .tools and an image made of this machine's files: no registry is needed.
system_packages podman:podman runc:runc newuidmap:uidmap /usr/bin/python3:python3
mkdir -p "$tools/podman/bin"
cat >"$tools/podman/containers.conf" <<CONF
[containers]
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
CONF
# podman refuses a long path for its sockets.
cat >"$tools/podman/storage.conf" <<CONF
[storage]
driver = "overlay"
graphroot = "$tools/podman/store"
rootless_storage_path = "$tools/podman/store"
runroot = "/tmp/longrein-podman-$(echo "$tools" | cksum | cut -d' ' -f1)"
CONF
cat >"$tools/podman/bin/podman" <<SCRIPT
#!/bin/sh
export CONTAINERS_CONF="$tools/podman/containers.conf" CONTAINERS_STORAGE_CONF="$tools/podman/storage.conf"
PATH=\$PATH:/usr/sbin:/sbin exec "$(command -v podman)" "\$@"
SCRIPT
chmod +x "$tools/podman/bin/podman"
(
    PATH=$tools/podman/bin:/usr/bin:/bin
    # The overlay driver does not work on a disk that is itself an overlay.
    podman info >/dev/null 2>&1 || { rm -rf "$tools/podman/store"; sed -i 's/"overlay"/"vfs"/' "$tools/podman/storage.conf"; }
    podman image exists localhost/longrein-test && exit
    say "importing an image for podman"
    programs=$(for name in sh bash python3 git rg cat ls ln rm mkdir env sleep setsid head grep touch true sed nproc chmod; do
        type -P $name | sed 's|^/bin/|/usr/bin/|'
        readlink -f "$(type -P $name)"
    done)
    library=$(python3 -c 'import os; print(os.path.dirname(os.__file__))')
    shared=$(ldd $programs "$library"/lib-dynload/*.so 2>/dev/null | grep -v ':$' | grep -o '/[^ ]*' | sort -u)
    folder=$(mktemp -d)
    chmod 755 "$folder"
    mkdir -p "$folder"/{usr/bin,etc,tmp,var/tmp}
    ln -s usr/bin "$folder/bin"
    cp -RL --parents $(echo "$programs" | sort -u) $shared "$library" "$folder" 2>/dev/null || true
    tar -C "$folder" --exclude='config-3*' --exclude=test -c . | podman import --quiet - localhost/longrein-test >/dev/null
    rm -rf "$folder"
)
