# PostgreSQL and Temporal, which the fleet's tests start by themselves on loopback.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && ! command -v initdb >/dev/null; then
    system_packages pg_createcluster:postgresql-common
    # Or Debian would make a cluster of its own, and run it as a service.
    if [ -d /etc/postgresql-common ]; then
        as_root=()
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        "${as_root[@]}" mkdir -p /etc/postgresql-common/createcluster.d
        echo 'create_main_cluster = false' |
            "${as_root[@]}" tee /etc/postgresql-common/createcluster.d/longrein.conf >/dev/null
    fi
    system_packages initdb:postgresql
fi

if ! command -v temporal >/dev/null; then
    say "installing Temporal into .tools"
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$tools/temporal" --channel conda-forge temporalio-cli >&2
        ln -sf "$tools/temporal/bin/temporal" "$tools/bin/temporal"
    else
        mkdir -p "$tools/temporal"
        python - "$tools/temporal" >&2 <<'PYTHON'
import asyncio, sys
from temporalio.testing import WorkflowEnvironment

async def download():
    await (await WorkflowEnvironment.start_local(download_dest_dir=sys.argv[1])).shutdown()

asyncio.run(download())
PYTHON
        ln -sf "$tools"/temporal/temporal-cli-* "$tools/bin/temporal"
    fi
fi
