apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
tlsCertFile: /run/cluster/pki/server.crt
tlsPrivateKeyFile: /run/cluster/pki/server.key
authentication: {x509: {clientCAFile: /run/cluster/pki/ca.crt}}
clusterDNS: [198.18.0.1]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
maxPods: 250
volumePluginDir: /run/flex
# Images cannot be pulled again, and the host's disk is not the node's to manage.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# With these two it runs without CAP_SYS_RESOURCE.
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
