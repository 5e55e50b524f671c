# shellcheck shell=bash
# What every script here needs. It also runs under the bash 3.2 of macOS.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=${RELAYOUT_TOOLS:-$HOME/.cache/relayout}
export RELAYOUT_TOOLS=$tools
export PATH=$tools/venv/bin:$tools/kubernetes/bin:$tools/debian/bin:$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0#"$root"/}" "$*" >&2
  exit 1
}

# The comment at the top of the running script.
usage() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0" >&2
  exit 2
}

# as_root REASON COMMAND...: gives the reason before sudo asks for a password.
as_root() {
  local reason=$1
  shift
  if ((EUID == 0)); then
    "$@"
    return
  fi
  command -v sudo >/dev/null || die "root is needed $reason, and there is no sudo; run this as root"
  sudo -n true 2>/dev/null || say "Root is needed $reason."
  # sudo would drop the environment, and with it the path to the tools.
  local name kept=()
  for name in $(compgen -e | grep -iE '^(PATH$|HOME$|RELAYOUT_|PYTEST_|HF_(HUB_|HOME$|ENDPOINT$)|SSL_CERT_|NO_COLOR$|(https?|no)_proxy$)'); do
    kept+=("$name=${!name}")
  done
  sudo env "${kept[@]}" "$@"
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

# Gives the children of the top cgroup v2 every controller that it has.
share_cgroup_controllers() {
  sed -E 's/[^ ]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
}

# bootstrap_system ARCHIVE PACKAGES: the files of a minimal system of this machine's release.
bootstrap_system() {
  local options=(--variant=minbase --format=tar "--include=$2")
  if grep -qx ID=ubuntu /etc/os-release; then options+=("--components=main,universe"); fi
  quietly as_root "to make $1" mmdebstrap "${options[@]}" "$(release_name)" "$1.part"
  mv -f "$1.part" "$1"
}

release_name() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# Sets $work, a folder that lasts until the script exits, and $buildah, which stores its images there.
# shellcheck disable=SC2034
start_buildah() {
  local driver=overlay
  work=$(mktemp -d /var/tmp/relayout-image-XXXXXX)
  trap 'umount -l "$work/storage/overlay" 2>/dev/null || true; rm -rf --one-file-system "$work"' EXIT
  # An overlay cannot lie on another, as it would inside a container.
  [[ $(stat -fc %T "$work") != overlayfs ]] || driver=vfs
  buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver "$driver")
}
