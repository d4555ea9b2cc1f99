# Shared by bin/longrein and bin/test: installs what is missing, and says so.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
tools=$root/.tools
python=$(<"$root/.python-version")

say() { echo "longrein: $*" >&2; }

# system_packages PROGRAM:PACKAGE... installs the package of each program (or path) that is missing.
system_packages() {
    local pair missing=() sudo=()
    for pair; do
        command -v "${pair%%:*}" >/dev/null || [ -e "${pair%%:*}" ] || missing+=("${pair#*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    if command -v apt-get >/dev/null; then
        "${sudo[@]}" apt-get update -qq &&
            "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    elif command -v dnf >/dev/null; then
        "${sudo[@]}" dnf install -y -q "${missing[@]}"
    elif command -v pacman >/dev/null; then
        "${sudo[@]}" pacman -S --noconfirm --needed "${missing[@]}"
    elif command -v brew >/dev/null; then
        brew install "${missing[@]}"
    else
        false
    fi >/dev/null </dev/null || { say "could not install ${missing[*]}; install them and run this again"; exit 1; }
}

find_uv() {
    uv=$(command -v uv) && "$uv" --version >/dev/null 2>&1 && return
    uv=$tools/uv/bin/uv
    [ -x "$uv" ] && return
    say "installing uv into .tools"
    python3 -c 'import ensurepip' 2>/dev/null || system_packages ensurepip:python3-venv
    python3 -m venv "$tools/uv"
    "$tools/uv/bin/pip" install --quiet --disable-pip-version-check uv >&2
}

# python_packages NAME ARGUMENT... makes .venv hold what `uv pip install ARGUMENT...` gives, at the pinned versions.
python_packages() {
    local stamp=$root/.venv/installed-$1 wanted
    shift
    wanted=$(cat "$root"/{.python-version,pyproject.toml,constraints.txt} | cksum)$root
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    find_uv
    say "installing Python packages into .venv"
    [[ $("$root/.venv/bin/python" -V 2>/dev/null) == "Python $python".* ]] ||
        "$uv" venv --quiet --clear --no-project --python "$python" "$root/.venv"
    (cd "$root" && "$uv" pip install --quiet --compile-bytecode --python .venv -c constraints.txt "$@")
    "$root/.venv/bin/python" -m compileall -q "$root/src" >&2
    echo "$wanted" >"$stamp"
}

system_packages git:git rg:ripgrep
[ "$(uname)" != Linux ] || system_packages bwrap:bubblewrap
