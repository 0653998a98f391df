# shellcheck shell=bash
# What a machine inside namespaces needs before a kubelet or a container engine starts on it.

# Both would write these settings, which the whole host shares. They find files that hold the values they want.
shield_host_sysctls() {
  local name value
  mkdir -p /run/sysctl
  while read -r name value; do
    [[ -e /proc/sys/$name ]] || continue
    echo "$value" >"/run/sysctl/${name##*/}"
    mount --bind "/run/sysctl/${name##*/}" "/proc/sys/$name"
  done <<'SETTINGS'
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
SETTINGS
}

# A version 2 cgroup passes controllers to its children only while it holds no process itself.
delegate_cgroup_v2() {
  local processes process controllers
  [[ -e /sys/fs/cgroup/cgroup.controllers ]] || return 0
  mkdir -p /sys/fs/cgroup/init
  mapfile -t processes </sys/fs/cgroup/cgroup.procs
  for process in "${processes[@]}"; do echo "$process" >/sys/fs/cgroup/init/cgroup.procs; done
  read -ra controllers </sys/fs/cgroup/cgroup.controllers
  echo "${controllers[@]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
}
