# Debian's packages, Pythons and virtual environments. Sourced by run.

install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Prints the path of that Python: the one on PATH, or pyenv's, or else conda-forge's.
find_python() {
    local where='import sys; print(sys.executable)'
    "python$1" -c "$where" 2>/dev/null && return
    PYENV_VERSION=$(pyenv latest "$1" 2>/dev/null) pyenv exec "python$1" -c "$where" 2>/dev/null &&
        return
    micromamba create -qy -p "$PWD/.venv-python-$1" -c conda-forge "python=$1" >&2 &&
        echo "$PWD/.venv-python-$1/bin/python"
}

# environment PYTHON DJANGO: makes .venv-DJANGO. The Makefile installs the rest into it.
environment() {
    local python venv=.venv-$2
    if [[ ! -x $venv/bin/python ]]; then
        python=$(find_python "$1") && "$python" -m venv "$venv" || return
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "django~=$2.0"
}
