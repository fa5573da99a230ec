# shellcheck shell=bash
# Installs Gitea from conda-forge, and runs it on loopback until the calling script exits.
# The demo and `.ci/gitea` source this file, from the repository's root.

gitea_version=1.25.5
gitea_prefix="${CI_TOOLS_DIR:-$PWD/target/ci-tools}/gitea-$gitea_version"
gitea_home=
gitea_pid=
gitea_url=

fail() {
    printf '%s\nhelp: %s\n' "$1" "$2" >&2
    exit 1
}

# Prints the path of the pinned version, or of the one on PATH if nothing can install that.
find_gitea() {
    local installer
    if [ ! -x "$gitea_prefix/bin/gitea" ]; then
        if ! installer=$(command -v micromamba || command -v conda); then
            command -v gitea || fail "cannot install Gitea" "put micromamba, conda or gitea on PATH"
            return
        fi
        echo "installing Gitea $gitea_version" >&2
        "$installer" create --quiet --yes --prefix "$gitea_prefix" --override-channels --channel conda-forge \
            "gitea=$gitea_version" >&2 ||
            fail "cannot install Gitea $gitea_version from conda-forge" "see the error above, then run this again"
    fi
    echo "$gitea_prefix/bin/gitea"
}

# Replaces this shell with Gitea, with none of the caller's variables. Gitea refuses to run as root, so root runs it as `nobody`.
exec_gitea() {
    local unprivileged=()
    if [ "$(id -u)" = 0 ]; then unprivileged=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups); fi
    cd "$gitea_home" || exit
    exec ${unprivileged[@]+"${unprivileged[@]}"} env -i PATH="$PATH" HOME="$gitea_home" GITEA_WORK_DIR="$gitea_home" \
        "$gitea_home/gitea" "$@"
}

# Prints a port on loopback that nothing listens on.
free_port() {
    local port
    while port=$((20000 + RANDOM % 10000)) && (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do :; done
    echo "$port"
}

# Writes the settings for port $1. With these, Gitea contacts no other host.
write_gitea_settings() {
    mkdir -p "$gitea_home/custom/conf"
    cat >"$gitea_home/custom/conf/app.ini" <<SETTINGS
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $1
ROOT_URL = $gitea_url/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
SETTINGS
}

# Starts an empty server, and sets `gitea_url`.
start_gitea() {
    local program port
    program=$(find_gitea) || exit
    port=$(free_port)
    gitea_url="http://127.0.0.1:$port"
    gitea_home=$(mktemp -d)
    trap stop_gitea EXIT
    # `nobody` may be unable to read the folder that it is installed in.
    cp "$program" "$gitea_home/gitea"
    write_gitea_settings "$port"
    touch "$gitea_home/output"
    if [ "$(id -u)" = 0 ]; then chown -R nobody "$gitea_home"; fi
    exec_gitea web >"$gitea_home/output" 2>&1 &
    gitea_pid=$!
    for _ in {1..600}; do
        if curl --fail --silent --noproxy '*' --output /dev/null "$gitea_url/api/healthz"; then return; fi
        kill -0 "$gitea_pid" 2>/dev/null || break
        sleep 0.2
    done
    cat "$gitea_home/output" >&2
    fail "Gitea did not start" "see its log above"
}

# Stops the server, and deletes all its data.
stop_gitea() {
    if [ -n "$gitea_pid" ]; then
        kill "$gitea_pid" 2>/dev/null || true
        wait "$gitea_pid" || true
    fi
    rm -rf "$gitea_home"
}

# Creates the account $1 with the password $2, and prints a token with the scopes $3. More arguments go to Gitea.
create_gitea_user() {
    (exec_gitea admin user create --username "$1" --password "$2" --email "$1@example.com" \
        --must-change-password=false "${@:4}") >/dev/null &&
        (exec_gitea admin user generate-access-token --username "$1" --scopes "$3" --raw)
}
