apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /run/node/pki/ca.crt
cgroupDriver: cgroupfs
resolvConf: ""
volumePluginDir: /run/node/volume-plugins
# Leave the machine as it is.
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
# The defaults need CAP_SYS_RESOURCE, which root may lack.
oomScoreAdj: 0
maxOpenFiles: 20000
# How full the machine is must not evict Pods, or collect images that cannot be pulled again.
evictionHard:
  memory.available: 0%
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
