version: "2"
run:
  build-tags: [capi, neighbours, node, upgrade]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, ginkgolinter, gocritic, misspell, nilerr, nolintlint, revive, unconvert]
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep|NewTimer|NewTicker|Tick)$', msg: the rules are given the time}
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]}]
    depguard:
      rules:
        remote-stands-alone:
          files: ["**/remote/**", "**/internal/kube/**"]
          deny:
            - {pkg: github.com/secret-courier/secret-courier/pkg, desc: remote is for other programs too}
        providers-never-connect:
          files: ["**/remote/provider/{argocd,hub,kubeconfig}/**"]
          deny:
            - {pkg: github.com/secret-courier/secret-courier/internal/kube, desc: providers only describe clusters}
            - {pkg: github.com/secret-courier/secret-courier/remote/conn, desc: providers only describe clusters}
        rules-are-pure:
          files: ["**/pkg/internal/{model,rules}/**"]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: the rules use no client}
            - {pkg: k8s.io/client-go/rest, desc: the rules use no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: the rules use no client}
            - {pkg: github.com/secret-courier/secret-courier/internal/kube, desc: the rules use no client}
            - {pkg: github.com/secret-courier/secret-courier/remote/conn, desc: the rules use no client}
            - {pkg: github.com/secret-courier/secret-courier/pkg/internal/cluster/, desc: the rules use no client}
            - {pkg: k8s.io/utils/clock, desc: the rules are given the time}
        only-app-names-providers:
          files: ["**/pkg/**", "!**/pkg/internal/app/**", "!$test"]
          deny:
            - {pkg: github.com/secret-courier/secret-courier/remote/provider, desc: only app names the kinds of cluster}
        fleet-and-status-meet-in-app:
          files: ["**/pkg/internal/**", "!**/pkg/internal/{app,reference}/**", "!**/pkg/internal/command/{holdings,lookup,preview,prune,request,revoke,survey,wait}/**", "!$test"]
          deny:
            - {pkg: github.com/secret-courier/secret-courier/pkg/internal/cluster/fleet, desc: only app and the commands use fleet}
            - {pkg: github.com/secret-courier/secret-courier/pkg/internal/hub$, desc: only app and the commands use hub}
            - {pkg: github.com/secret-courier/secret-courier/pkg/internal/report/status, desc: only app and the commands use status}
  exclusions:
    rules:
      - {linters: [forbidigo], path-except: 'pkg/internal/(model|rules)/'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
