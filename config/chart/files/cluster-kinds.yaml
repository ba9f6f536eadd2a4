# What the controller reads for each entry of clusterKinds.
clusterprofile: {group: multicluster.x-k8s.io, resource: clusterprofiles, scope: Namespaced}
rancher: {group: provisioning.cattle.io, resource: clusters, scope: Namespaced}
ocm: {group: cluster.open-cluster-management.io, resource: managedclusters, scope: Cluster}
karmada: {group: cluster.karmada.io, resource: clusters, scope: Cluster}
kamaji: {group: kamaji.clastix.io, resource: tenantcontrolplanes, scope: Namespaced}
hypershift: {group: hypershift.openshift.io, resource: hostedclusters, scope: Namespaced}
