# shellcheck shell=bash disable=SC2154 # The variables are those of ../cluster, which sources this file.
# kind, on the machine's Docker engine or, where none answers, on a private one in a sandbox.

stock_image=kindest/node:v1.34.3
offline_image=localhost/tailhold-kind-node:offline

has_private_engine() { [[ -e $state/cgroups ]]; }

with_engine() { if has_private_engine; then sandbox_exec "$@"; else "$@"; fi; }

start_private_engine() {
  local obstacle
  obstacle=$(sandbox_obstacle)
  [[ -z $obstacle ]] || fail "no Docker engine answers, and a private one cannot start: $obstacle"
  [[ -z ${KIND_NODE_IMAGE-} ]] || fail "no Docker engine answers, and a private one cannot pull KIND_NODE_IMAGE"
  "$repository/scripts/install-tools" sandbox engine
  sandbox_start kind/engine
  await "the private Docker engine" sandbox_exec docker info
}

# Sets node_image.
provide_node_image() {
  node_image=${KIND_NODE_IMAGE:-$stock_image}
  [[ -z ${KIND_NODE_IMAGE-} ]] || return 0
  if ! has_private_engine && { docker image inspect $stock_image &>/dev/null || docker pull $stock_image >&2; }; then
    return 0
  fi
  echo "No registry is within reach, so the node image is made from packages" >&2
  node_image=$offline_image
  "$here/kind/node-image"
  with_engine docker import --change 'ENTRYPOINT ["/usr/bin/catatonit", "--", "/kind/config/node-init"]' \
    --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' - $offline_image <"$cache/kind-node.tar" >/dev/null
}

provider_up() {
  local port=0
  "$repository/scripts/install-tools" kind
  if docker info &>/dev/null; then
    docker network inspect kind &>/dev/null || touch "$state/made-network"
  else
    start_private_engine
    port=6443
  fi
  provide_node_image
  with_engine kind create cluster --name "$cluster_name" --image "$node_image" --kubeconfig "$KUBECONFIG" \
    --config - &>"$state/logs/kind.log" <<YAML || fail "kind did not start: $(grep -m1 ERROR "$state/logs/kind.log")"
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking: {apiServerPort: $port, podSubnet: 198.18.16.0/20, serviceSubnet: 198.19.0.0/16}
kubeadmConfigPatches: ["{kind: KubeletConfiguration, maxPods: 250}"]
YAML
  ! has_private_engine || sed -i "s|//127.0.0.1:6443|//127.0.0.1:$sandbox_port|" "$KUBECONFIG"
  await "the node" kubectl wait --for=condition=Ready nodes --all --timeout=5s
}

provider_load() { with_engine kind load image-archive --quiet --name "$cluster_name" "$(realpath "$1")"; }

provider_exec() { with_engine docker exec "$cluster_name-control-plane" "$@"; }

provider_kill_api_server() { kill_pod kube-system "kube-apiserver-$cluster_name-control-plane"; }

provider_down() {
  if has_private_engine; then
    sandbox_stop
  elif [[ -e $state/logs/kind.log ]]; then
    kind delete cluster --quiet --name "$cluster_name" --kubeconfig "$KUBECONFIG" || return
    # Docker refuses while another cluster uses it.
    [[ ! -e $state/made-network ]] || docker network rm kind &>/dev/null || true
  fi
}
