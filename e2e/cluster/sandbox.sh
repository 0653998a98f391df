# shellcheck shell=bash disable=SC2154 # The variables are those of ./cluster, which sources this file.
# Runs a program in namespaces and cgroups of its own, with no uplink. Its mounts, interfaces and processes all end
# with its first process. The one way in is a port on the host's loopback, relayed to port 6443 inside.

is_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints why no sandbox can run on this machine, or nothing.
sandbox_obstacle() {
  local controller
  if ((EUID != 0)); then
    echo "it needs root"
  elif ! unshare --net --mount --pid --cgroup --uts --fork --mount-proc true 2>/dev/null; then
    echo "this machine does not allow new namespaces"
  elif is_cgroup_v2; then
    for controller in cpu cpuset memory pids; do
      grep -qw $controller /sys/fs/cgroup/cgroup.subtree_control ||
        echo "/sys/fs/cgroup/cgroup.subtree_control lacks $controller"
    done
  elif [[ ! -w /sys/fs/cgroup/memory ]]; then
    echo "/sys/fs/cgroup is read-only"
  fi
}

# Version 1 groups go below the caller's, whose limits then still hold. Version 2 gives no controllers to the
# children of a group that has processes, so there the group goes at the top.
sandbox_cgroups() {
  local controllers path hierarchy
  if is_cgroup_v2; then
    echo "/sys/fs/cgroup/$cluster_name"
    return
  fi
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    hierarchy=/sys/fs/cgroup/${controllers:-unified}
    [[ -d $hierarchy ]] || continue
    [[ -d $hierarchy$path ]] || path=/ # A container may see only its own part.
    echo "$hierarchy${path%/}/$cluster_name"
  done </proc/self/cgroup
}

# sandbox_start PROGRAM: starts a program of this folder, and sets sandbox_port.
sandbox_start() {
  local group file obstacle
  obstacle=$(sandbox_obstacle)
  [[ -z $obstacle ]] || fail "cannot run a cluster in private namespaces: $obstacle"
  "$repository/scripts/install-tools" sandbox
  sandbox_cgroups >"$state/cgroups"
  while read -r group; do
    mkdir "$group"
    # Twenty times the default weight: a compiler beside the cluster must not show up as latency.
    [[ ! -e $group/cpu.shares ]] || echo 20480 >"$group/cpu.shares"
    [[ ! -e $group/cpu.weight ]] || echo 2000 >"$group/cpu.weight"
    for file in cpuset.cpus cpuset.mems; do
      is_cgroup_v2 || [[ ! -e $group/$file ]] || cat "$group/../$file" >"$group/$file"
    done
  done <"$state/cgroups"
  setsid env -i "PATH=$PATH" unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc \
    catatonit -- "$here/sandbox-init" "$state" "$tools" "$1" 9</proc/self/ns/net </dev/null &>"$state/logs/sandbox.log" &
  echo "$! $(start_time $!)" >"$state/pid"
  disown
  await "the relay" grep -q 'listening on' "$state/logs/relay.log"
  # shellcheck disable=SC2034 # The providers read it.
  sandbox_port=$(sed -n '/listening on/{s/.*://p;q}' "$state/logs/relay.log")
}

start_time() { cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null; }

# Sets sandbox_pid. The start time tells our process from a later one with the same id.
sandbox_is_running() {
  local started
  [[ -s $state/pid ]] && read -r sandbox_pid started <"$state/pid" && [[ $(start_time "$sandbox_pid") == "$started" ]]
}

sandbox_exec() {
  sandbox_is_running || fail "the cluster in $state has ended; remove it with 'make cluster-down'"
  nsenter --target "$sandbox_pid" --mount --net --pid="/proc/$sandbox_pid/ns/pid_for_children" env -i /run/config/with-tools "$@"
}

sandbox_stop() {
  local group deadline=$((SECONDS + 60))
  ! sandbox_is_running || kill -KILL "$sandbox_pid"
  [[ -e $state/cgroups ]] || return 0
  while read -r group; do
    # A cgroup can be removed once the last process in it has ended.
    while [[ -d $group ]] && ! find "$group" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || fail "processes remain in $group"
      sleep 0.2
    done
  done <"$state/cgroups"
}
