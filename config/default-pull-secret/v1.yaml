# Gives each new Pod the copies in its namespace whose source has default-pull-secret.
# An administrator applies it once on each TARGET cluster: v1.yaml from Kubernetes 1.36 on,
# v1beta1.yaml on 1.34 and 1.35. The controller looks for both objects by name, so keep the names.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: secret-courier-default-pull-secret
spec:
  # An expression that fails must cost a Pod its pull secret, and no more.
  failurePolicy: Ignore
  # A webhook that runs later may replace the whole list.
  reinvocationPolicy: IfNeeded
  paramKind:
    apiVersion: v1
    kind: Secret
  matchConstraints:
    resourceRules:
      # A Pod's pull secrets cannot change once it exists.
      - operations: [CREATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
  matchConditions:
    - name: secret-can-pull
      expression: params.type in ["kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"]
    # A mirror Pod that names a Secret is refused, whatever the failurePolicy.
    - name: pod-is-no-mirror
      expression: '!object.metadata.?annotations["kubernetes.io/config.mirror"].hasValue()'
    - name: pod-has-not-opted-out
      expression: object.metadata.?annotations["secret-courier.io/default-pull-secret"].orValue("") != "false"
    # Charts render entries with no name, and the API server accepts them.
    - name: pod-lacks-secret
      expression: object.spec.?imagePullSecrets.orValue([]).all(entry, entry.?name.orValue("") != params.metadata.name)
  mutations:
    # An ApplyConfiguration cannot add to this list, because its entries are atomic.
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
          [JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": params.metadata.name}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: secret-courier-default-pull-secret
spec:
  policyName: secret-courier-default-pull-secret
  # With no namespace here, the policy runs once for each such Secret in the Pod's own.
  paramRef:
    selector:
      matchLabels:
        copy.secret-courier.io/default-pull-secret: "true"
    # Most namespaces have none.
    parameterNotFoundAction: Allow
