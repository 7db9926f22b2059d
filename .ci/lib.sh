# shellcheck shell=bash
# This file holds what the scripts in this directory share. It moves them to the top of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/containment-ci
mkdir -p "$cache"

# The compiler and the linters take a fifth less time when they collect garbage less often.
export GOGC=400

# modules lists the directory of each Go module.
modules() { git ls-files --cached --others --exclude-standard '*go.mod' | xargs -n1 dirname; }

# fail prints a message and ends the script.
fail() {
	echo "$*" >&2
	exit 1
}

# as_root runs a command as root, through sudo if it has to.
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# apt_get runs apt-get as root. It waits its turn, since .ci/run has two scripts going at once.
apt_get() { as_root flock "$cache" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null; }

# need PROGRAM PACKAGE... installs the Debian packages unless PROGRAM is there.
need() {
	PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null && return
	shift
	apt_get update
	apt_get install -y --no-install-recommends "$@"
}

# unpacked NAME PACKAGE... prints the directory NAME, which holds the files of the Debian
# packages. They are not installed, so they start no service and need no dependencies.
unpacked() {
	local dir=$cache/debian/$1 deb
	shift
	if [ ! -d "$dir" ]; then
		rm -rf "$dir.new"
		mkdir -p "$dir.new"/usr/{bin,sbin,lib}
		ln -s usr/{bin,sbin,lib} "$dir.new" # Debian has these links, and a tree that is laid over it must too.
		apt_get update && (cd "$dir.new" && flock "$cache" apt-get download -qq "$@" >&2) || return
		for deb in "$dir.new"/*.deb; do
			dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$dir.new" && rm "$deb" || return
		done
		mv "$dir.new" "$dir"
	fi
	echo "$dir"
}

# tool PACKAGE@VERSION prints the path of a Go program, which it builds on first use.
tool() {
	local dir=$cache/${1//\//_} name=${1%@*}
	[ -x "$dir/${name##*/}" ] || GOBIN=$dir go install -ldflags=-s "$1" >&2 || return
	echo "$dir/${name##*/}"
}
