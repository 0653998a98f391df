# shellcheck shell=bash
# What a machine inside namespaces needs before a kubelet or a container engine starts on it.

node_address=198.18.0.1 # 198.18.0.0/15 is set aside for benchmarks, so it hides no real network.

# The zeros leave the host's connection tracking and out-of-memory settings alone.
# shellcheck disable=SC2034 # The scripts that source this file use it.
kube_proxy_flags=(--kubeconfig=/run/cluster/node.kubeconfig --proxy-mode=nftables --cluster-cidr=198.18.16.0/20
  --oom-score-adj=0 --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0)

add_node_address() {
  ip link add node type bridge
  ip address add $node_address/32 dev node
  ip link set node up
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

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

# Moves the node's own processes into one child cgroup. Each of their threads would otherwise outweigh half of all
# pods for CPU. A version 2 cgroup also passes controllers on only while it holds no process itself.
separate_own_processes() {
  local root=/sys/fs/cgroup processes process controllers
  [[ -e $root/cgroup.controllers ]] || root=$root/cpu
  mkdir -p $root/init
  mapfile -t processes <$root/cgroup.procs
  for process in "${processes[@]}"; do echo "$process" >$root/init/cgroup.procs; done
  [[ -e $root/cgroup.controllers ]] || return 0
  read -ra controllers <$root/cgroup.controllers
  echo "${controllers[@]/#/+}" >$root/cgroup.subtree_control
}
