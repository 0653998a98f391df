# shellcheck shell=bash disable=SC2154 # The variables are those of ../cluster, which sources this file.
# One node, with every component a plain process in a sandbox. Needs root, and neither Docker nor a registry.

# certificate NAME SUBJECT [OPTION...]
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 -config /dev/null \
    -keyout "$state/pki/$1.key" -out "$state/pki/$1.crt" -subj "$2" "${@:3}" 2>>"$state/logs/openssl.log"
}

make_certificates() {
  local authority
  mkdir "$state/pki"
  for authority in ca proxy-ca; do
    certificate $authority "/CN=tailhold-$authority" -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign
  done
  local signed=(-CA "$state/pki/ca.crt" -CAkey "$state/pki/ca.key")
  certificate server /CN=server "${signed[@]}" -addext extendedKeyUsage=serverAuth -addext \
    subjectAltName=IP:127.0.0.1,IP:198.18.0.1,IP:198.19.0.1,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local
  certificate admin /O=system:masters/CN=admin "${signed[@]}" -addext extendedKeyUsage=clientAuth
  certificate proxy /CN=proxy -CA "$state/pki/proxy-ca.crt" -CAkey "$state/pki/proxy-ca.key" -addext extendedKeyUsage=clientAuth
  openssl ecparam -genkey -name prime256v1 -noout -out "$state/pki/accounts.key"
}

# write_kubeconfig FILE PORT
write_kubeconfig() {
  cat >"$1" <<YAML
apiVersion: v1
kind: Config
current-context: $cluster_name
contexts: [{name: $cluster_name, context: {cluster: $cluster_name, user: admin}}]
clusters:
  - name: $cluster_name
    cluster:
      server: https://127.0.0.1:$2
      certificate-authority-data: $(base64 -w0 "$state/pki/ca.crt")
users:
  - name: admin
    user:
      client-certificate-data: $(base64 -w0 "$state/pki/admin.crt")
      client-key-data: $(base64 -w0 "$state/pki/admin.key")
YAML
  chmod 600 "$1"
}

provider_up() {
  "$repository/scripts/install-tools" sandbox node
  make_certificates
  write_kubeconfig "$state/node.kubeconfig" 6443
  sandbox_start local/node
  write_kubeconfig "$KUBECONFIG" "$sandbox_port"
  await containerd sandbox_exec ctr version
  "$repository/scripts/pack-image" localhost/pause:dev "$state/pause.tar" "$tools/bin/catatonit" -P
  provider_load "$state/pause.tar"
  await "the node" kubectl wait --for=condition=Ready node/local --timeout=5s
}

provider_load() { sandbox_exec ctr --namespace k8s.io images import - <"$1" >/dev/null; }

provider_exec() { sandbox_exec "$@"; }

# shellcheck disable=SC2016
provider_kill_api_server() { sandbox_exec xargs --arg-file=/run/api-server.pid sh -c 'kill -KILL "$0"'; }

provider_down() { sandbox_stop; }
