#!/usr/bin/env bash
# Runs a Windows program under Wine, with Windows' own Python and Node on PATH, and this checkout installed.
#
#     scripts/wine.sh python -m pytest tests/core
#     scripts/wine.sh mcprig check -- python examples/notes_server.py
#
# The program has a loopback of its own and no other network, unless the first word is --online.
# The first run sets everything up. That takes micromamba, and root if Wine is not installed yet.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
version=3.11 # 3.12 and later call CopyFile2, which Wine 8 lacks
home=$checkout/.cache/wine
programs=$home/python-$version
venv=$checkout/.venv/windows-$version

windows_path() { printf 'Z:%s' "${1//\//\\}"; }

export WINEPREFIX=$home/prefix WINEDEBUG=-all
WINEPATH="$(windows_path "$venv/Scripts");$(windows_path "$programs");$(windows_path "$programs/Library/bin")"
export WINEPATH
# No .NET, browser, desktop menus or debugger.
export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
export LC_ALL=C.UTF-8 # for the names of files. Windows programs get the code pages 1252 and 437
export MCPRIG_UNDER_WINE=1
# npm cannot connect under Wine 8. tests/wine_downloads.py fills this cache.
export npm_config_offline=true npm_config_cache="Z:$home/npm"

# Each run has a Wine server of its own, which ends with it. So no process is left, and runs do not meet.
contained() {
    local sockets=/tmp/.wine-$UID
    [ ! -f "$WINEPREFIX/wineserver" ] || sockets=/tmp/$(<"$WINEPREFIX/wineserver") # as Debian has it
    mkdir -p "$sockets"
    # Wine gives a program no standard streams where they are files, so they are made pipes.
    { bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent --perms 700 --tmpfs "$sockets" "$@" \
        < <(cat) 2>&1 >&3 | cat >&2; } 3>&1 | cat
}

install_wine() {
    if [ "$UID" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Install these first: wine, bubblewrap, and binutils for mingw-w64 x86-64." >&2
        exit 2
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        wine wine64 bubblewrap binutils-mingw-w64-x86-64
}

make_prefix() {
    rm -rf "$WINEPREFIX"
    sh -c 'wineboot --init && winecfg -v win10 && wineserver --wait' 2>/dev/null
    find "$WINEPREFIX/drive_c/users" -type l -delete # links to the real home folder
    # Wheels built from Rust import ProcessPrng, which Wine 8 lacks. RtlGenRandom does the same.
    local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    echo "LIBRARY bcryptprimitives EXPORTS ProcessPrng = advapi32.SystemFunction036" >"$home/random.def"
    [ -f "$library" ] || x86_64-w64-mingw32-ld --shared --entry 0 "$home/random.def" --output "$library"
    touch "$WINEPREFIX/.ready"
}

install_programs() {
    rm -rf "$programs"
    micromamba create -qy --platform win-64 -p "$programs" -c conda-forge "python=$version" nodejs=20
    rm -rf "${programs:?}"/{bin,lib} # pip, laid out for Linux. `lib` would hide `Lib`
    sed -i '/^::/d' "$programs"/np[mx].cmd # Wine 8 prints these comments, which Windows does not
    touch "$programs/.ready"
}

install_checkout() (
    cd "$checkout"
    rm -rf "$venv"
    contained wine "$programs/python.exe" -m venv "$(windows_path "$venv")"
    contained wine python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
    touch "$venv/.ready"
)

mkdir -p "$home"
{
    flock 9
    hash wine bwrap x86_64-w64-mingw32-ld 2>/dev/null || install_wine
    [ -f "$WINEPREFIX/.ready" ] || make_prefix
    [ -f "$programs/.ready" ] || install_programs
    for file in pyproject.toml constraints.txt; do
        [ "$venv/.ready" -nt "$checkout/$file" ] || install_checkout
    done
} 9>"$home/lock" </dev/null >&2

if [ "${1:-}" = --online ]; then
    contained wine "${@:2}"
else
    contained --unshare-net wine "$@"
fi
