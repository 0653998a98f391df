# shellcheck shell=bash
# Where the tools are, and how Debian packages get there. Sourced by the other scripts.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=$repository/.cache
tools=$cache/tools
PATH=$tools/bin:$PATH:/usr/sbin:/sbin

fail() {
  echo "error: $*" >&2
  exit 1
}

# unpack_debian FOLDER PACKAGE...: unpacks the packages, and those they need that this machine lacks.
# No maintainer script runs, so no service starts. Arguments may include apt options.
unpack_debian() {
  local destination=$1 archives package
  shift
  command -v apt-get >/dev/null || fail "apt-get is missing: $* come from Debian or Ubuntu packages"
  mkdir -p "$destination" "$cache/apt/lists/partial"
  archives=$(mktemp -d "$cache/apt/archives.XXXXXX")
  mkdir "$archives/partial"
  # The host's hooks would act on its own package state.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$archives/apt.conf"
  local apt=(apt-get -qq -c "$archives/apt.conf" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$cache/apt/lists"
    -o "Dir::Cache=$cache/apt" -o "Dir::Cache::Archives=$archives")
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
  for package in "$archives"/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$destination"
  done
  rm -r "$archives"
}
