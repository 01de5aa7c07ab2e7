# Throwaway servers on free loopback ports, with their data in $scratch. Sourced by run.
# Each start_ function sets $url.

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

as_postgres() {
    local programs
    programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
    (cd / && runuser -u postgres -- "$programs/$1" -D "$scratch/postgresql" "${@:2}" >/dev/null)
}

start_postgresql() {
    local port data=$scratch/postgresql
    port=$(free_port)
    url=postgres://postgres@127.0.0.1:$port/postgres
    install -d -o postgres "$data" &&
        as_postgres initdb --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync &&
        as_postgres pg_ctl start --wait --log "$data/log" \
            -o "-h 127.0.0.1 -p $port -k $data -c max_connections=300 -c fsync=off"
}

start_mariadb() {
    local port data=$scratch/mariadb
    local options=(--no-defaults --user=mysql --datadir="$data")
    local client=(mariadb --no-defaults --socket="$data/socket" --user=root)
    port=$(free_port)
    url=mysql://root@127.0.0.1:$port/workflows
    install -d -o mysql "$data" &&
        mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal >/dev/null ||
        return
    /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" \
        --socket="$data/socket" --log-error="$data/log" --character-set-server=utf8mb4 \
        --max-connections=300 --innodb-flush-log-at-trx-commit=0 &
    mariadb_pid=$!
    for _ in {1..120}; do
        "${client[@]}" -e 'CREATE DATABASE workflows' 2>/dev/null && break
        sleep 0.5
    done
    # Django needs the time zone tables to group by day.
    mariadb-tzinfo-to-sql /usr/share/zoneinfo 2>/dev/null | "${client[@]}" mysql ||
        { cat "$data/log" && false; }
}

stop_databases() {
    if [[ -f $scratch/postgresql/postmaster.pid ]]; then
        as_postgres pg_ctl stop --mode immediate || true
    fi
    if [[ -n ${mariadb_pid:-} ]]; then
        kill "$mariadb_pid" && wait "$mariadb_pid" || true
        mariadb_pid=
    fi
}
